#include "ghumvee/features/recovery/succession.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/features/recovery/belongings.h"
#include "ghumvee/features/recovery/incident.h"

namespace tandem::recovery {
namespace {

[[noreturn]] void give_up(World& world, const std::string& reason) {
  incidents_of(world).succession->incident->failure = "no follower can take over: " + reason;
  throw tasks::Stopped{kDiverged};
}

// Only then has the stream a last record.
bool has_leader_fallen(World& world) {
  bool has_fallen = true;
  for (auto& [pid, process] : world.processes) {
    if (process.life.is_ending()) {
      has_fallen = has_fallen && process.life.has_leader_ended();
      continue;
    }
    for (Task& task : process.tasks) {
      tracee::Tracee& leader = task.leader().tracee;
      if (task.has_exited() && process.domain) continue;
      if (!leader.has_fallen()) world.reaper.look_for_silent_exit(leader.tid());
      if (leader.has_fallen() && !belongings_of(process).keeper)
        give_up(world, "the leader died during an exec, or without a keeper");
      has_fallen =
          has_fallen && leader.has_fallen() && (!task.is_calling() || task.life.waits_in_vfork());
    }
  }
  return has_fallen;
}

void void_outvoted_streams(World& world, const space::Replica& heir) {
  Succession& succession = *incidents_of(world).succession;
  for (auto& [pid, process] : world.processes) {
    if (succession.outvoted_in.erase(process.domain.get()) == 0) continue;
    tasks::Domain& domain = *process.domain;
    const VoidedCalls voided = void_stream(world, domain, domain.cursor(heir.index));
    std::ranges::copy(voided.with_effects,
                      std::back_inserter(succession.incident->unchecked_calls));
    if (!voided.is_harmless) {
      give_up(world, fmt::format("the outvoted leader had already run relaxed calls ({})",
                                 fmt::join(voided.with_effects, ", ")));
    }
    world.tell(&tasks::Feature::on_void, process, domain.cursor(heir.index));
    domain.move_followers_to(domain.head());
    for (auto& [other_pid, other] : world.processes) {
      if (other.domain != process.domain) continue;
      for (Task& task : other.tasks) {
        for (Twin* follower : task.followers()) {
          if (task.arrival_of(*follower) != Arrival::Mismatch) continue;
          task.arrivals.at(follower->replica.index) = Arrival::None;
          follower->tracee.return_from_call(0);
        }
      }
    }
  }
}

// It hangs if another follower has long been waiting where it should be.
void watch_heir(World& world, Task& task, Twin& heir) {
  const tasks::Domain& domain = *task.process.domain;
  const auto awaits_call = [&domain](const Twin* follower) {
    return domain.awaits_call(follower->replica.index);
  };
  if (std::chrono::steady_clock::now() - incidents_of(world).succession->began >
          world.options.rendezvous_timeout &&
      task.state_in(heir).busy == 0 && std::ranges::any_of(task.followers(), awaits_call)) {
    incidents_of(world).succession->began = std::chrono::steady_clock::now();
    lockstep::fail(world, task, heir, report::Reason::Timeout, "did not come to take over");
  }
}

bool has_heir_arrived(World& world, const space::Replica& heir) {
  bool has_arrived = true;
  for (auto& [pid, process] : world.processes) {
    has_arrived = has_arrived && !process.life.is_ending();
    if (process.life.is_ending()) continue;
    tasks::Domain& domain = *process.domain;
    const bool is_at_end = domain.cursor(heir.index) == domain.head();
    for (Task& task : process.tasks) {
      Twin* twin = task.twin_of(heir);
      if (twin == nullptr) return false;
      const Arrival arrival = task.arrival_of(*twin);
      const bool is_stopped = arrival != Arrival::None && arrival != Arrival::Mismatch;
      if (task.has_exited() || task.life.waits_in_vfork() || (is_stopped && is_at_end)) continue;
      has_arrived = false;
      twin->tracee.memory().store(
          process.space->hidden.base(*twin) + offsetof(broker::ProcessState, is_heir), true);
      if (is_at_end) domain.ring_task(heir.index, task.id);
      watch_heir(world, task, *twin);
    }
    // The leader may have died before it could ring.
    if (!is_at_end) domain.rouse_followers();
  }
  return has_arrived;
}

}  // namespace

void advance_succession(World& world) {
  if (!incidents_of(world).succession) return;
  if (world.processes.empty()) return incidents_of(world).succession.reset();
  world.kill_leader();
  if (!has_leader_fallen(world)) return;
  space::Replica& heir = *std::ranges::find_if(world.replicas, &space::Replica::follows);
  void_outvoted_streams(world, heir);
  if (!has_heir_arrived(world, heir)) return;
  const auto lets_go = [&world](auto& entry) { return world.let_go(entry.second); };
  if (!std::ranges::all_of(world.processes, lets_go)) return;
  try {
    take_over(world, heir);
  } catch (const Error& error) {
    if (!incidents_of(world).succession) throw;
    give_up(world, error.what());
  }
}

}  // namespace tandem::recovery
