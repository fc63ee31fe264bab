#include "ghumvee/front/monitor/watchdog.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/features/recovery/incident.h"

namespace tandem::monitor {
namespace {

using namespace std::chrono_literals;
using report::Reason;
using tasks::Arrival;
using tasks::Domain;
using tasks::Task;
using tasks::Twin;

// Time for which ghumvee itself did not run counts against nobody.
constexpr auto kLongestStep = 200ms;
constexpr auto kPatienceForExactYield = 500ms;

// An exec takes the leader's state away with its memory, while the followers have yet to make it.
bool is_in_program(const Task& task) {
  return !task.process.life.is_executing() && task.arrival_of(task.leader()) == Arrival::None &&
         task.state_in(task.leader()).busy == 0;
}

bool is_running(const Task& task) {
  return task.process.domain && !task.process.life.is_ending() && !task.process.is_stopped &&
         !task.has_exited();
}

}  // namespace

bool Watchdog::is_in_a_hurry() const {
  if (world_.is_between_leaders() || !recovery::incidents_of(world_).unreported.empty())
    return true;
  return std::ranges::any_of(world_.processes, [](const auto& entry) {
    return std::ranges::any_of(entry.second.tasks, [](const Task& task) {
      if (task.held_signal && is_running(task)) return true;
      return std::ranges::any_of(task.crew, [&](Twin* twin) {
        return task.arrival_of(*twin) == Arrival::Fault ||
               task.arrival_of(*twin) == Arrival::Mismatch;
      });
    });
  });
}

void Watchdog::look() {
  const Duration passed =
      std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - last_look_);
  last_look_ += passed;
  const Duration elapsed = std::min(passed, kLongestStep);

  bool is_cloning = false;
  std::erase_if(domains_, [](const auto& entry) { return entry.first.expired(); });
  for (auto& [pid, process] : world_.processes) {
    for (Task& task : process.tasks) {
      if (task.stream()) domains_.try_emplace(task.stream());
      is_cloning = is_cloning || (task.waiter && std::ranges::any_of(task.crew, [](Twin* twin) {
                                    return twin->tracee.is_calling();
                                  }));
      if (process.domain && task.id != 0) watch_task(task, elapsed);
    }
  }
  for (auto& [domain, watch] : domains_) watch_domain(*domain.lock(), watch, elapsed);
  if (!is_cloning) world_.reaper.kill_unclaimed();
}

void Watchdog::watch_task(Task& task, Duration elapsed) {
  watch_crash(task);
  watch_ballot(task);
  if (!is_running(task) || world_.is_between_leaders()) return;
  const Domain& domain = *task.stream();

  // While a follower has records to check, its lag is judged with the domain.
  lockstep::Offenders apart = 0;
  for (const Twin* follower : task.followers()) {
    const bool has_arrived = task.arrival_of(*follower) != Arrival::None;
    const bool differs = has_arrived != (task.arrival_of(task.leader()) != Arrival::None);
    if (differs && (has_arrived || domain.cursor(follower->replica.index) == domain.head())) {
      apart |= lockstep::bit_of(*follower);
    }
  }
  task.rendezvous_for = apart != 0 ? task.rendezvous_for + elapsed : 0ms;
  if (task.rendezvous_for > world_.options.rendezvous_timeout) {
    lockstep::diverge(world_, task, Reason::Timeout, apart);
  }

  if (task.held_signal && is_in_program(task)) return keep_signal_waiting(world_, task, elapsed);
  task.signal_held_for = 0ms;
}

// One replica has crashed where another has gone on to a call.
void Watchdog::watch_crash(Task& task) {
  const Domain& domain = *task.stream();
  const bool leader_crashed =
      task.arrival_of(task.leader()) == Arrival::Fault && !world_.is_between_leaders();
  lockstep::Offenders offenders = 0;
  for (const Twin* follower : task.followers()) {
    const uint32_t replica = follower->replica.index;
    // One look, since the follower's other tasks may move its cursor at any time.
    const std::optional<tasks::StreamRecord> next = domain.next_record(replica);
    const bool parted = task.arrival_of(*follower) == Arrival::Fault
                            ? next && next->header.task == task.id
                            : leader_crashed && domain.awaits_call(replica);
    if (parted) offenders |= lockstep::bit_of(*follower);
  }
  if (offenders != 0) lockstep::diverge(world_, task, Reason::Crash, offenders);
}

// A follower has differed, and the others had not yet come that far.
void Watchdog::watch_ballot(Task& task) {
  const auto dissenter = std::ranges::find_if(
      task.crew, [&task](const Twin* twin) { return task.arrival_of(*twin) == Arrival::Mismatch; });
  if (dissenter != task.crew.end()) lockstep::diverge_at_record(world_, task, **dissenter);
}

void Watchdog::watch_domain(Domain& domain, DomainWatch& watch, Duration elapsed) {
  const uint64_t head = domain.head();
  watch.still = std::exchange(watch.head, head) == head ? watch.still + elapsed : 0ms;
  for (uint32_t replica = 0; replica < world_.replicas.size(); ++replica) {
    if (world_.replicas[replica].follows()) {
      watch_follower(domain, replica, watch.followers.at(replica), elapsed);
    }
  }
  Task* holder = watch.still > 0ms ? task_of(domain, domain.turn_holder()) : nullptr;
  if (holder != nullptr && is_running(*holder) && !world_.is_between_leaders()) {
    watch_turn(*holder, watch, elapsed);
  } else {
    watch.stalled = 0ms;
    watch.has_had_last_resort = false;
  }
}

// Replicas that share cores drift apart over a long computation, so its length is added to the
// limit.
void Watchdog::watch_follower(Domain& domain, uint32_t replica, FollowerWatch& watch,
                              Duration elapsed) {
  const broker::FollowerState& state = domain.state().follower.at(replica);
  if (const uint64_t cursor = domain.cursor(replica); cursor != watch.cursor) {
    watch = {cursor};
    return;
  }
  Task* task = nullptr;
  if (const std::optional<tasks::StreamRecord> record = domain.next_record(replica)) {
    task = task_of(domain, record->header.task);
    // The task that it waits for is judged instead.
    if (task != nullptr && waits_for_another_lane(*task, replica)) return;
  } else if (domain.awaits_call(replica) && !world_.is_between_leaders()) {
    task = task_of(domain, domain.turn_holder());
    if (task != nullptr && !(is_running(*task) && is_in_program(*task))) task = nullptr;
  } else if (state.rest == broker::Rest::Working) {
    watch.worked += elapsed;
  }
  watch.apart = task != nullptr ? watch.apart + elapsed : 0ms;
  if (task != nullptr && watch.apart > world_.options.rendezvous_timeout + watch.worked &&
      domain.cursor(replica) == watch.cursor) {
    lockstep::diverge(world_, *task, Reason::Timeout, 1U << replica);
  }
}

void Watchdog::watch_turn(Task& holder, DomainWatch& watch, Duration elapsed) {
  const broker::DomainState& state = holder.process.domain->state();
  const bool is_wanted =
      std::exchange(watch.turn_timeouts, state.turn_timeouts) != state.turn_timeouts;
  if (is_wanted && is_in_program(holder)) {
    // Ever more rarely, since it slows a task that is computing.
    const auto doublings = [&watch] { return std::bit_width<uint64_t>(watch.stalled.count()); };
    const auto before = doublings();
    watch.stalled += elapsed;
    if (watch.stalled > world_.options.stall_timeout &&
        !std::exchange(watch.has_had_last_resort, true)) {
      return interrupt_spinning(world_, holder, Urgency::LastResort);
    }
    if (doublings() != before)
      interrupt_spinning(world_, holder,
                         watch.stalled < kPatienceForExactYield ? Urgency::Low : Urgency::High);
  }
  if (watch.stalled <= world_.options.stall_timeout) return;
  world_.reporter.alert(
      "stalled",
      fmt::format("stalled: thread {} has made no call for {} ms while another thread waits for "
                  "its turn. This is no divergence. If it is computing, raise --stall-timeout. If "
                  "it spins until another thread acts, the loop needs a `pause` instruction or a "
                  "call such as sched_yield",
                  raw(holder.tid()), world_.options.stall_timeout.count()));
  throw tasks::Stopped{kOwnError};
}

Task* Watchdog::task_of(const Domain& domain, tasks::TaskId id) const {
  for (auto& [pid, process] : world_.processes) {
    for (Task& task : process.tasks) {
      if (id != 0 && task.id == id && task.stream().get() == &domain) return &task;
    }
  }
  return nullptr;
}

bool Watchdog::waits_for_another_lane(const Task& task, uint32_t replica) const {
  const auto is_queued = [replica](const Task& other) {
    return other.stream()->state().follower.at(replica).rest == broker::Rest::Queued;
  };
  const auto can_go_on = [&](const Task& other) {
    const tasks::Domain* lane = other.own_stream.get();
    return lane != nullptr && other.process.domain == task.process.domain && !is_queued(other) &&
           lane->cursor(replica) < lane->head();
  };
  return is_queued(task) && std::ranges::any_of(world_.processes, [&](const auto& entry) {
           return std::ranges::any_of(entry.second.tasks, can_go_on);
         });
}

}  // namespace tandem::monitor
