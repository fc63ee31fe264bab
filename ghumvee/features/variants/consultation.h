// ghumvee's side of broker/consultation.h.
#pragma once

#include "ghumvee/core/lockstep/captured.h"
#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/variants/state.h"

namespace tandem::variants {

using tasks::Task;
using tasks::Twin;
using tasks::World;

class Consultations final : public tasks::Feature {
 public:
  explicit Consultations(World& world) : world_(world) {}

  bool on_question(Task& task, Twin& twin) override;
  std::optional<rules::Call> take_approved_call(Task& task, const Twin& follower) override;
  void on_new_process(Task& parent, Task& child, uint64_t clone_flags) override;
  void after_exec(tasks::Process& process) override;

 private:
  World& world_;
};

// A twin that has asked, and its call as ghumvee itself has read it.
struct Asker {
  Asker(World& run, Task& caller, Twin& asking);

  [[nodiscard]] const broker::Row& row() const { return *call->row; }
  [[nodiscard]] uint64_t arg(size_t position) const { return call->compared.at(position); }
  [[nodiscard]] const rules::RuleSet& rules() const { return world.options.variants.rules; }
  [[nodiscard]] PrivateFiles& files() const {
    return task.process.attached.of<PrivateFilesOfAll>().at(twin.replica.index);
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
