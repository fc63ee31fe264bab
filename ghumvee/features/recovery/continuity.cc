// Keeps each process's belongings up to date, and the followers in the same groups as the leader.
#include <sys/syscall.h>
#include <unistd.h>

#include "ghumvee/features/recovery/belongings.h"

namespace tandem::recovery {
namespace {

using broker::Act;
using tasks::Process;
using tasks::Task;
using tasks::Twin;
using tasks::VisiblePid;

class Continuity final : public tasks::Feature {
 public:
  explicit Continuity(tasks::World& world) : world_(world) {
    world.reaper.before_reaping = [&world](tasks::RealPid tid) { note_last_signals(world, tid); };
  }

  void on_end() override {
    world_.reaper.before_reaping = nullptr;
    for (auto& [pid, process] : world_.processes) belongings_of(process).keeper.reset();
  }

  void on_program(Task& task, const space::LoadedProgram& /*program*/) override {
    belongings_of(task.process).timers.posix_timers.clear();
    start_keeper(task);
  }

  void on_clone(Task& parent, Task& child, const clone_args& request) override {
    belongings_of(child.process).group = belongings_of(parent.process).group;
    if ((request.flags & CLONE_FILES) == 0) start_keeper(child);
  }

  // An exec would copy a descriptor table that is shared, and leave the record locks behind.
  void before_end_of_program(Task& task) override {
    belongings_of(task.process).needs_keeper = true;
    dismiss(std::move(belongings_of(task.process).keeper), task.leader());
  }

  loop::Co<std::optional<int64_t>> before_call(Task& task, const broker::Capture& call) override {
    if (call.row->act == Act::SendSignal) note_sending(world_, task, call);
    co_return std::nullopt;
  }

  void after_call(Task& task, const broker::Capture& call, int64_t result) override {
    Belongings& belongings = belongings_of(task.process);
    const Act act = call.row->act;
    belongings.timers.note(task.leader(), call, result);
    if (act == Act::SetGroup && result >= 0) repeat_setpgid(task, call.compared);
    if (act == Act::SetSession && result >= 0) repeat_setsid(task);
    if (act == Act::SendSignal && result != 0) take_back_sending(world_, task);
    if (act == Act::Clone && belongings.inheritance)
      std::exchange(belongings.inheritance, {})(task.leader());
    const tasks::ProcessLife& life = task.process.life;
    if (belongings.needs_keeper && !life.is_ending() && !life.is_executing()) start_keeper(task);
  }

  void on_signal(Task& task, int signal) override {
    belongings_of(task.process).signals_on_their_way.erase(signal);
  }

  [[nodiscard]] bool owns(tasks::RealPid pid) const override { return kept_by(pid) != nullptr; }

  // A keeper never runs, so it has been killed.
  void on_stop(tracee::Stop stop) override {
    Belongings& belongings = *kept_by(stop.tid);
    belongings.keeper.reset();
    belongings.needs_keeper = true;
  }

  const space::Companion* holder_of_descriptors(Process& process) override {
    return belongings_of(process).keeper.get();
  }

  [[nodiscard]] bool still_names(VisiblePid pid) const override {
    return groups_.real_pids.contains(pid);
  }

 private:
  void start_keeper(Task& task) {
    Belongings& belongings = belongings_of(task.process);
    belongings.needs_keeper = false;
    if (task.crew.size() > 1) belongings.keeper = make_keeper(world_, task.leader());
  }

  [[nodiscard]] Belongings* kept_by(tasks::RealPid keeper) const {
    for (auto& [pid, process] : world_.processes) {
      Belongings& belongings = belongings_of(process);
      if (belongings.keeper && belongings.keeper->pid() == keeper) return &belongings;
    }
    return nullptr;
  }

  void note_group(const Process& process) {
    std::erase_if(groups_.real_pids, [this](const auto& group) {
      return kill(-raw(world_.pids.real(group.first)), 0) != 0 && errno == ESRCH;
    });
    groups_.real_pids[process.pid] = process.real_pids;
  }

  // The followers' first processes have groups of their own in place of tandem's.
  void repeat_setpgid(Task& task, const broker::Arguments& arguments) {
    const VisiblePid pid = arguments[0] == 0 ? task.process.pid : VisiblePid(arguments[0]);
    const VisiblePid group = arguments[1] == 0 ? pid : VisiblePid(arguments[1]);
    const auto found = world_.processes.find(pid);
    if (found == world_.processes.end()) return;
    Process& process = found->second;
    if (group == pid) note_group(process);
    belongings_of(process).group = still_names(group) ? group : VisiblePid{};
    if (!still_names(group)) return;
    for (Twin* follower : task.followers()) {
      const auto own = [&](const tasks::PerReplica<tasks::RealPid>& pids) {
        return static_cast<uint64_t>(raw(pids.at(follower->replica.index)));
      };
      follower->tracee.call(SYS_setpgid, {own(process.real_pids), own(groups_.real_pids[group])});
    }
  }

  void repeat_setsid(Task& task) {
    note_group(task.process);
    belongings_of(task.process).group = task.process.pid;
    for (Twin* follower : task.followers()) {
      // Whoever leads a group cannot start a session.
      follower->tracee.call(SYS_setpgid, {0, static_cast<uint64_t>(getpgrp())});
      if (follower->tracee.call(SYS_setsid, {}) < 0) follower->tracee.call(SYS_setpgid, {});
    }
  }

  tasks::World& world_;
  Groups& groups_ = world_.attached.of<Groups>();
};

}  // namespace

std::unique_ptr<tasks::Feature> continuity(tasks::World& world) {
  if (!world.options.recovery.replaces_leader()) return nullptr;
  return std::make_unique<Continuity>(world);
}

}  // namespace tandem::recovery
