// Which pipes and socket pairs have both of their ends inside the program.
#pragma once

#include <map>

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/platform/base/file_identity.h"

namespace tandem::masking {

class OwnPipes {
 public:
  explicit OwnPipes(const tasks::World& world) : world_(world) {}

  // Both are for any lockstep call.
  void before_call(tasks::Task& task, const broker::Capture& call);
  void after_call(tasks::Task& task, const broker::Capture& call, int64_t result);

  // Where what is written to this descriptor comes out. Null unless that is inside the program.
  std::optional<FileIdentity> far_end_of(const tasks::Task& task, uint64_t fd);

 private:
  void forget(FileIdentity end);
  void forget_closed();

  const tasks::World& world_;
  std::map<FileIdentity, FileIdentity> far_ends_;
  size_t sweep_at_ = 0;
};

}  // namespace tandem::masking
