// ghumvee's side of broker/consultation.h.
#pragma once

#include "ghumvee/lockstep/captured.h"
#include "ghumvee/tasks/world.h"

namespace tandem::variants {

using tasks::Task;
using tasks::Twin;
using tasks::World;

// For a twin that has stopped at the lockstep site. If that was a question, it is answered, the
// twin runs again, and this gives true.
bool answer_question(World& world, Task& task, Twin& twin);

// A twin that has asked, and its call as ghumvee itself has read it.
struct Asker {
  Asker(World& run, Task& caller, Twin& asking);

  [[nodiscard]] const broker::Row& row() const { return *call->row; }
  [[nodiscard]] uint64_t arg(size_t position) const { return call->compared.at(position); }
  [[nodiscard]] const rules::RuleSet& rules() const { return world.options.variants.rules; }
  [[nodiscard]] tasks::PrivateFiles& files() const {
    return task.process.private_files.at(twin.replica.index);
  }
  // A path argument without its NUL, or null.
  [[nodiscard]] std::optional<std::string> text(size_t position) const;

  // Stages the outputs that a call with this result has, from the capture's own buffers.
  int64_t deliver(int64_t result);

  World& world;
  Task& task;
  Twin& twin;
  broker::TaskState state;
  broker::Arguments staged;  // In IP-MON's scratch memory.
  lockstep::Captured call;
};

}  // namespace tandem::variants
