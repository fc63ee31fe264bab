// The life of a task in ghumvee: wait for all twins, compare, run, and again.
#include "ghumvee/core/lockstep/rendezvous.h"

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/lockstep/own_layouts.h"
#include "ghumvee/core/lockstep/signal_delivery.h"

namespace tandem::lockstep {
namespace {

using broker::Route;
using report::Reason;
using tasks::Arrival;

template <typename Differs>
Offenders followers_that(const Task& task, Differs differs) {
  Offenders offenders = 0;
  for (Twin* follower : task.followers()) {
    if (differs(*follower)) offenders |= bit_of(*follower);
  }
  return offenders;
}

// A twin that has been killed has no memory to read, so its call would seem to differ.
bool has_lost_twin(const Task& task) {
  return std::ranges::any_of(task.crew, [](Twin* twin) { return twin->tracee.is_gone(); });
}

// A call that can wait runs and is interrupted. If the handler ran first, a program that has just
// tested its flag would sleep through the signal.
bool held_signal_comes_first(const AgreedCall& call) {
  const broker::Blocks blocks = call.row().blocks;
  const bool can_wait = blocks == broker::Blocks::Always || blocks == broker::Blocks::ByDescriptor;
  return call.task.held_signal && (!can_wait || call.agreed().has_wait_mask);
}

Co<Outcome> decide(AgreedCall& call) {
  if (held_signal_comes_first(call)) co_return broker::kRestartAlways;
  const std::optional<int> denial = denial_of(call);
  ++call.world.stats[index_of(call.row())]
        .by_route.at(static_cast<size_t>(denial ? Route::Deny : Route::Lockstep))
        .calls;
  if (denial) co_return -*denial;
  if (const Outcome refusal = guard(call)) co_return refusal;
  for (tasks::Feature* feature : call.world.features) {
    if (const Outcome answer = co_await feature->before_call(call.task, call.agreed()))
      co_return answer;
  }
  const Outcome outcome = co_await run_as_row_says(call);
  if (outcome) call.world.tell(&tasks::Feature::after_call, call.task, call.agreed(), *outcome);
  co_return outcome;
}

Co<> meet_at_call(World& world, Task& task) {
  AgreedCall call(world, task);
  const Offenders offenders = followers_that(task, [&](Twin& follower) {
    if (task.process.space->consults) return !agrees_with_leader(call, follower);
    return !(*call.captures.at(follower.replica.index) == *call.captures.at(call.agreed_by));
  });
  const auto settles = [&task](tasks::Feature* feature) { return feature->on_difference(task); };
  if (offenders != 0 && (has_lost_twin(task) || std::ranges::any_of(world.features, settles) ||
                         !diverge(world, task, Reason::Arguments, offenders)))
    co_return;
  if (task.leader().tracee.is_known_gone()) co_return;
  task.arrivals = {};

  Outcome outcome = co_await decide(call);
  if (!outcome) co_return;
  world.tell(&tasks::Feature::review, task, call.agreed(), *outcome);
  const bool is_address = call.row().call_class == broker::Class::Memory;
  for (Twin* twin : task.crew) {
    if (call.runs_on_resume) {
      twin->tracee.let_call_run(call.number, call.capture_of(*twin).staged);
      continue;
    }
    const int64_t common = is_address ? static_cast<int64_t>(twin->local(*outcome)) : *outcome;
    twin->tracee.return_from_call(call.own_results.at(twin->replica.index).value_or(common));
  }
}

void meet_at_fault(World& world, Task& task) {
  // Unlike builds have no place in common.
  const auto fault_of = [&task](Twin& twin) {
    return std::pair(
        twin.tracee.signal_info().si_signo,
        task.process.space->has_own_layouts() ? 0 : twin.portable(twin.tracee.registers().rip));
  };
  const auto fault = fault_of(task.leader());
  const Offenders offenders =
      followers_that(task, [&](Twin& follower) { return fault_of(follower) != fault; });
  if (offenders != 0 && !diverge(world, task, Reason::Crash, offenders)) return;
  if (task.leader().tracee.is_gone()) return;
  task.arrivals = {};
  world.tell(&tasks::Feature::on_fault, task, fault.first,
             task.leader().portable(task.leader().tracee.registers().rip));
  deliver_fault(world, task, fault.first);
}

void meet_at_signal(World& world, Task& task) {
  if (!deliver_after_call(world, task)) {
    violation(world, task, task.leader(), "asked for a signal that nobody sent");
  }
}

// If a twin has been killed, its death decides what comes next. An exit takes the other threads of
// one replica after another, so they meet no more.
bool can_meet(const World& world, const Task& task) {
  return !world.is_between_leaders() && !task.process.life.is_contained() &&
         !task.process.life.is_exiting() &&
         std::ranges::none_of(task.crew, [&task](const Twin* twin) {
           return twin->tracee.is_known_gone() || task.arrival_of(*twin) == Arrival::None ||
                  task.arrival_of(*twin) == Arrival::Mismatch;
         });
}

Co<> live(World& world, Task& task) {
  while (!task.has_exited()) {
    co_await task.until([&] { return can_meet(world, task); });
    task.rendezvous_for = {};
    const Arrival arrival = task.arrival_of(task.leader());
    const Offenders elsewhere =
        followers_that(task, [&](Twin& follower) { return task.arrival_of(follower) != arrival; });
    const bool has_crashed = std::ranges::count(task.arrivals, Arrival::Fault) != 0;
    if (elsewhere != 0 &&
        !diverge(world, task, has_crashed ? Reason::Crash : Reason::Call, elsewhere))
      continue;

    if (arrival == Arrival::Call) {
      co_await meet_at_call(world, task);
    } else if (arrival == Arrival::Fault) {
      meet_at_fault(world, task);
    } else {
      meet_at_signal(world, task);
    }
  }
}

}  // namespace

void begin_lockstep(World& world, Task& task) {
  task.coroutine = live(world, task);
  task.coroutine.start();
  task.coroutine.rethrow();
}

}  // namespace tandem::lockstep
