// Keeps what only the leader has, and what an heir could not get from it after its death: its
// timers and its process groups.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/recovery/timers.h"

namespace tandem::recovery {

// Attached to each process.
struct Belongings {
  Timers timers;
  tasks::VisiblePid group{};  // Or 0 for tandem's.
};

// Attached to the world. Followers form the same groups as the leader, under their own pids.
struct Groups {
  std::map<tasks::VisiblePid, tasks::PerReplica<tasks::RealPid>> real_pids;
};

class Continuity final : public tasks::Feature {
 public:
  explicit Continuity(tasks::World& world) : world_(world) {}

  void after_call(tasks::Task& task, const broker::Capture& call, int64_t result) override;
  void on_new_process(tasks::Task& parent, tasks::Task& child, uint64_t clone_flags) override;
  void after_exec(tasks::Process& process) override;
  [[nodiscard]] bool still_names(tasks::VisiblePid pid) const override;

 private:
  void note_group(const tasks::Process& process);
  void repeat_setpgid(tasks::Task& task, const broker::Arguments& arguments);
  void repeat_setsid(tasks::Task& task);

  tasks::World& world_;
  Groups& groups_ = world_.attached.of<Groups>();
};

}  // namespace tandem::recovery
