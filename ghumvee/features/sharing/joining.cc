// Every domain lies at the same hidden address, so IP-MON finds the new one where the old one was.
#include "ghumvee/features/sharing/joining.h"

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/space/shared_file.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::sharing {
namespace {

using space::ipmon_labels;
using tasks::Process;
using tasks::Task;
using tasks::Twin;

// Where it is blocked or stopped, as an offset into IP-MON. Null if it is running, or elsewhere.
std::optional<uint64_t> resting_place(const Twin& twin) {
  const std::string call = read_file(twin.tracee.proc_path("syscall"));
  const size_t last = call.rfind(' ');
  if (last == std::string::npos) return std::nullopt;
  return tasks::ipmon_offset(twin, std::strtoull(&call[last], nullptr, 16));
}

// Holds the other threads of a process inside calls. After one, IP-MON reads its id and the
// domain's state afresh.
class Standstill {
 public:
  Standstill(tasks::World& world, Task& caller) : world_(world) {
    is_reached_ = std::ranges::all_of(caller.process.tasks, [&](Task& task) {
      return &task == &caller || task.has_exited() ||
             std::ranges::all_of(task.crew, [&](Twin* twin) { return hold(task, *twin); });
    });
  }
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;

  [[nodiscard]] bool is_reached() const { return is_reached_; }

  void end() {
    for (const auto& [task, twin] : held_) {
      if (twin->replica.leads()) {
        tasks::hide_interruption(*task);
      } else if (broker::is_restart(static_cast<int64_t>(twin->tracee.registers().rax))) {
        // The kernel would have it wait again, for the bell of its former id.
        twin->tracee.edit_registers().rax = -EAGAIN;
      }
      twin->tracee.resume_as_before();
    }
  }

 private:
  bool hold(Task& task, Twin& twin) {
    // Only ghumvee can let it go on from there.
    if (resting_place(twin) == ipmon_labels().lockstep_site) return true;
    if (task.arrival_of(twin) != tasks::Arrival::None || twin.tracee.is_calling()) return false;
    const std::optional<tracee::Stop> stop = twin.tracee.pause();
    if (!stop) return false;
    const bool is_in_call =
        stop->is_pause() && !stop->is_group_stop() &&
        twin.tracee.registers().orig_rax != tracee::kNoCall &&
        tasks::ipmon_offset(twin, twin.tracee.registers().rip) == ipmon_labels().fast_site;
    if (is_in_call) {
      held_.push_back({&task, &twin});
    } else {
      world_.reaper.put_back(*stop);
    }
    return is_in_call;
  }

  tasks::World& world_;
  std::vector<tasks::TwinRef> held_;
  bool is_reached_ = false;
};

void renumber(Task& task, tasks::Domain& domain) {
  task.id = domain.add_task();
  for (Twin* twin : task.crew) {
    const uint64_t state = task.state_address(*twin);
    twin->tracee.memory().store(state + offsetof(broker::TaskState, id), task.id);
    twin->tracee.memory().store(state + offsetof(broker::TaskState, known_head), uint64_t{0});
  }
}

Joining move_to(tasks::World& world, Task& caller, const std::shared_ptr<tasks::Domain>& domain) {
  Process& process = caller.process;
  space::HiddenRegion& hidden = process.space->hidden;
  Twin& leader = caller.leader();
  const int64_t leader_fd = tracee::lend_without_socket(leader.process, domain->memory_file(),
                                                        leader.tracee, hidden.mailbox(leader));
  if (leader_fd < 0) return leader.tracee.is_gone() ? Joining::NotYet : Joining::Impossible;
  const space::Loan loan(caller.crew, hidden, domain->memory_file(), static_cast<int>(leader_fd));
  hidden.map_domain(caller.crew, loan, world.options.policy.lead.buffer_bytes);
  loan.close_in(caller.crew);

  for (uint32_t hash = 0; hash <= UINT16_MAX; ++hash) {
    if (process.domain->state().mapped_files.has(hash)) domain->state().mapped_files.add(hash);
  }
  // Those that wait for the turn will take themselves off the new domain's count.
  domain->state().turn_sleepers += process.domain->state().turn_sleepers;
  for (Task& task : process.tasks) renumber(task, *domain);
  process.domain = domain;
  return Joining::Done;
}

}  // namespace

Joining join(tasks::World& world, Task& caller, const std::shared_ptr<tasks::Domain>& domain) {
  const Process& process = caller.process;
  if (process.domain == domain) return Joining::Done;
  if (world.options.threads.are_parallel || domain->free_ids() < process.tasks.size())
    return Joining::Impossible;
  if (std::ranges::any_of(process.tasks,
                          [](const Task& task) { return task.life.waits_in_vfork(); }))
    return Joining::NotYet;
  for (const auto& [pid, other] : world.processes) {
    if (&other != &process && other.domain == process.domain)
      return other.life.is_ending() ? Joining::NotYet : Joining::Impossible;
  }

  Standstill standstill(world, caller);
  const Joining joining =
      standstill.is_reached() ? move_to(world, caller, domain) : Joining::NotYet;
  standstill.end();
  return joining;
}

}  // namespace tandem::sharing
