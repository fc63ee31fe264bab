#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <ranges>

#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/features/recovery/legacy.h"
#include "ghumvee/features/recovery/succession.h"

namespace tandem::recovery {
namespace {

void copy_scheduling(tracee::RealPid from, tracee::RealPid to) {
  cpu_set_t cores;
  if (sched_getaffinity(raw(from), sizeof cores, &cores) != 0) return;
  sched_setaffinity(raw(to), sizeof cores, &cores);
  setpriority(PRIO_PROCESS, raw(to), getpriority(PRIO_PROCESS, raw(from)));
}

// The last record of the stream is this task's, and the leader would not have let another run.
bool holds_turn(Task& task, Twin& heir) {
  switch (task.arrival_of(heir)) {
    case Arrival::TakeOver: return task.state_in(heir).keeps_turn;
    case Arrival::Call: {
      const tracee::Registers& registers = heir.tracee.registers();
      return broker::find_row(tracee::number_in(registers), tracee::arguments_in(registers))
                 .blocks == broker::Blocks::Never;
    }
    default: return task.arrival_of(heir) != Arrival::None;
  }
}

class Takeover {
 public:
  Takeover(World& world, space::Replica& heir)
      : world_(world), former_(world.replicas.at(world.leader().index)), heir_(heir) {}

  void run() {
    for (auto& [pid, process] : world_.processes) process.domain->state().turn = 0;
    for (auto& [pid, process] : world_.processes) prepare(process);
    if (std::ranges::any_of(estates_, [](const Estate& estate) {
          return estate.heir && estate.heir->twin.tracee.is_gone();
        })) {
      return;
    }
    change_leader();
    // A signalfd in an epoll set reports the signals of the process that added it last. Where
    // processes share the set, that was the eldest, so it is handed over last.
    for (Estate& estate : std::views::reverse(estates_)) hand_over(estate);
    for (const tracee::RealPid tid : fallen_) release_unless_evidence(world_, tid);
    resume();
  }

 private:
  struct Estate {
    Process& process;
    std::shared_ptr<Legacy> legacy;
    Task* task = nullptr;  // None if all wait in vfork.
    uint64_t number = 0;   // Of the call at which that one has stopped.
    std::unique_ptr<Heir> heir{};
  };

  void prepare(Process& process) {
    Estate& estate =
        estates_.emplace_back(Estate{process, std::make_shared<Legacy>(world_, process)});
    for (Task& task : process.tasks) {
      fallen_.push_back(task.leader().tracee.tid());
      if (task.has_exited()) continue;
      Twin& twin = *task.twin_of(heir_);
      copy_scheduling(task.leader().tracee.tid(), twin.tracee.tid());
      if (task.arrival_of(twin) == Arrival::TakeOver) rescue_call(task, twin);
      if (holds_turn(task, twin)) process.domain->state().turn = task.id;
      if (estate.task == nullptr && !task.life.waits_in_vfork()) estate.task = &task;
    }
    if (estate.task == nullptr) return;
    Twin& twin = *estate.task->twin_of(heir_);
    estate.number = twin.tracee.registers().orig_rax;
    estate.heir = std::make_unique<Heir>(twin);
    estate.legacy->prepare(*estate.heir);
  }

  void change_leader() {
    world_.tell(&tasks::Feature::on_handover, heir_);
    world_.drop(former_);
    heir_.promote();
    for (const auto& [pid, zombie] : world_.zombies)
      world_.pids.set(pid, zombie.real_pids.at(heir_.index));
    for (const auto& [group, real_pids] : world_.attached.of<Groups>().real_pids)
      world_.pids.set(group, real_pids.at(heir_.index));
    for (auto& [pid, process] : world_.processes) {
      process.domain->drop_follower(heir_.index);
      process.is_stopped = false;
      for (Task& task : process.tasks) {
        std::ranges::stable_partition(task.crew, [](Twin* twin) { return twin->replica.leads(); });
        world_.pids.set(task.tid(), task.leader().tracee.tid());
      }
    }
  }

  void hand_over(Estate& estate) {
    if (!estate.heir) {
      belongings_of(estate.process).inheritance = [legacy = estate.legacy](Twin& twin) {
        const Heir heir(twin);
        legacy->prepare(heir);
        legacy->hand_over(heir);
      };
      return;
    }
    Twin& twin = estate.heir->twin;
    const uint64_t state = estate.process.space->hidden.base(twin);
    tracee::RemoteMemory memory = twin.tracee.memory();
    memory.store(state + offsetof(broker::ProcessState, former_window), former_.window);
    memory.store(state + offsetof(broker::ProcessState, is_heir), true);
    memory.store(state + offsetof(broker::ProcessState, leads), true);
    belongings_of(estate.process).inheritance = {};
    estate.legacy->hand_over(*estate.heir);
    estate.heir.reset();
  }

  void resume() {
    Handover& handover = incidents_of(world_).succession->incident->handover.emplace();
    handover.to = heir_.index;
    for (const Twin* twin : estates_.front().process.tasks.front().crew)
      handover.replicas.push_back(raw(world_.first_pid_of(twin->replica)));
    for (const Estate& estate : estates_) {
      for (Task& task : estate.process.tasks) {
        if (!task.has_exited() && !task.life.waits_in_vfork()) resume(task, estate);
      }
    }
    handover.took = std::chrono::duration_cast<std::chrono::microseconds>(
        std::chrono::steady_clock::now() - incidents_of(world_).succession->incident->began);
    incidents_of(world_).succession.reset();
  }

  // ghumvee's own calls have taken one thread away from where it had stopped, so it goes there
  // again.
  void resume(Task& task, const Estate& estate) const {
    tracee::Tracee& tracee = task.leader().tracee;
    Arrival& arrival = task.arrivals.at(heir_.index);
    if (task.held_signal) tasks::tell_of_held_signal(task);
    if (arrival == Arrival::TakeOver) {
      arrival = Arrival::None;
      return tracee.return_from_call(0);
    }
    if (&task != estate.task) return;
    if (std::exchange(arrival, Arrival::None) != Arrival::Fault) {
      tracee.edit_registers().rax = estate.number;
      tracee.edit_registers().rip -= tracee::kSyscallBytes;
    }
    tracee.resume();
  }

  World& world_;
  space::Replica& former_;
  space::Replica& heir_;
  std::list<Estate> estates_;
  std::vector<tracee::RealPid> fallen_;
};

}  // namespace

void take_over(World& world, space::Replica& heir) { Takeover(world, heir).run(); }

}  // namespace tandem::recovery
