#include "ghumvee/core/lockstep/divergence.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

using report::Reason;
using tasks::Decision;
using tasks::Process;
using tasks::Task;
using tasks::World;

// Making the report takes a while, in which the leader must not go on.
void freeze_leader(const Process& process) {
  for (const Task& task : process.tasks) {
    if (!task.crew.empty())
      ptrace(PTRACE_INTERRUPT, raw(task.leader().tracee.tid()), nullptr, nullptr);
  }
}

Reason refined(Reason reason, const std::vector<report::Account>& accounts) {
  const auto is_another_call = [&](const report::Account& account) {
    return account.row != nullptr && accounts.front().row != nullptr &&
           account.row != accounts.front().row;
  };
  return reason == Reason::Arguments && std::ranges::any_of(accounts, is_another_call)
             ? Reason::Call
             : reason;
}

bool can_spare(const World& world, Offenders replicas) {
  const config::RecoveryOptions& recovery = world.options.recovery;
  const Offenders leader = 1U << world.leader().index;
  if (world.is_between_leaders()) replicas |= leader;
  return recovery.evicts() && ((replicas & leader) == 0 || recovery.replaces_leader()) &&
         std::popcount(world.live_replicas() & ~replicas) >= recovery.min_replicas;
}

void carry_out(World& world, Task& task, tasks::Parting& parting) {
  world.tell(&tasks::Feature::on_parting, task, parting);
  if (parting.decision.kind == Decision::Kind::Stop) throw tasks::Stopped{kDiverged};
  if (parting.decision.kind == Decision::Kind::EndDomain) {
    for (Process* process : world.domain_of(task.process)) {
      process->life.contain();
      process->kill_in(world.live_replicas());
    }
  }
  for (tasks::Twin* twin : task.crew) {
    if (parting.decision.kind == Decision::Kind::Excuse &&
        (parting.offenders & bit_of(*twin)) != 0 &&
        task.arrival_of(*twin) == tasks::Arrival::Mismatch)
      let_go_on(world, task, *twin);
  }
  for (space::Replica& replica : world.replicas) {
    if ((parting.decision.evicted >> replica.index & 1U) == 0) continue;
    if (replica.follows()) world.drop(replica);
    if (replica.standing != space::Standing::Leader) continue;
    replica.depose();
    world.kill_leader();
  }
}

void conclude(World& world, Task& task, Reason reason, Offenders offenders, Decision decision,
              const std::string& remark = {}) {
  if (task.process.life.is_contained()) return;
  if (!can_spare(world, decision.evicted)) decision = {Decision::Kind::Stop};
  if (decision.kind == Decision::Kind::Stop) world.tell(&tasks::Feature::mitigate, task, decision);
  if (decision.kind == Decision::Kind::Stop) {
    for (const auto& [pid, process] : world.processes) freeze_leader(process);
  } else if (decision.kind == Decision::Kind::EndDomain) {
    for (const Process* process : world.domain_of(task.process)) freeze_leader(*process);
  }
  report::Divergence divergence;
  divergence.program = read_link(task.witness().tracee.proc_path("exe"));
  divergence.accounts = gather_accounts(task, offenders, remark);
  if (reason == Reason::Timeout && remark.empty())
    tell_who_is_late(divergence.accounts, task, offenders);
  divergence.reason = refined(reason, divergence.accounts);
  divergence.leader = static_cast<int>(world.leader().index);
  divergence.has_outside_cause = reason == Reason::Crash && !remark.empty();
  divergence.may_be_race = world.may_have_races && reason != Reason::Violation;
  tasks::Parting parting{decision, remark, offenders, std::move(divergence)};
  carry_out(world, task, parting);
}

// A kill makes anything seem to differ.
bool has_just_been_killed(Task& task) {
  return task.arrival_of(task.leader()) != tasks::Arrival::None && task.leader().tracee.is_gone() &&
         task.stream()->followers_have_reached(task.stream()->head());
}

}  // namespace

bool diverge(World& world, Task& task, Reason reason, Offenders offenders) {
  if (reason != Reason::Timeout && has_just_been_killed(task)) return false;
  Decision decision{Decision::Kind::Evict, offenders};
  world.tell(&tasks::Feature::judge, task, reason, decision);
  if (decision.kind == Decision::Kind::Undecided) return false;
  conclude(world, task, reason, offenders, decision);
  return !world.is_between_leaders() && !task.process.life.is_contained();
}

void diverge_at_record(World& world, Task& task, const tasks::Twin& follower) {
  const auto record = task.stream()->next_record(follower.replica.index);
  const bool is_at_call = record && record->header.type == broker::RecordType::Enter;
  diverge(world, task, is_at_call ? Reason::Arguments : Reason::Result, bit_of(follower));
}

void fail(World& world, Task& task, tasks::Twin& twin, Reason reason, const std::string& what) {
  conclude(world, task, reason, bit_of(twin), {Decision::Kind::Evict, bit_of(twin)}, what);
}

void fail_with_leader(World& world, Task& task, tasks::Twin& twin, Reason reason,
                      const std::string& what) {
  if (!world.options.recovery.replaces_leader()) return fail(world, task, twin, reason, what);
  conclude(world, task, reason, bit_of(twin), {Decision::Kind::Stop}, what);
}

void let_go_on(World& world, Task& task, tasks::Twin& follower) {
  if (const auto enter = task.stream()->next_record(follower.replica.index))
    world.tell(&tasks::Feature::on_excuse, task, follower, enter->header);
  task.arrivals.at(follower.replica.index) = tasks::Arrival::None;
  follower.tracee.return_from_call(0);
}

void violation(World& world, Task& task, tasks::Twin& twin, const std::string& what) {
  if (!twin.tracee.is_gone()) fail(world, task, twin, Reason::Violation, what);
}

void evict(World& world, uint32_t replica, const std::string& why) {
  const config::RecoveryOptions& recovery = world.options.recovery;
  const Offenders bit = replica < world.replicas.size() ? 1U << replica : 0;
  const bool leads = replica == world.leader().index;
  if ((world.live_replicas() & bit) == 0 || world.processes.empty())
    throw Error(fmt::format("replica {} is not running", replica));
  if (world.is_between_leaders()) throw Error("a failover is in progress; try again");
  if (leads && !recovery.replaces_leader())
    throw Error("the leader cannot be evicted without --on-divergence vote or failover");
  if (std::popcount(world.live_replicas() & ~bit) < recovery.min_replicas)
    throw Error(fmt::format("that would leave fewer replicas than min_replicas, which is {}",
                            recovery.min_replicas));
  tasks::Parting parting{{Decision::Kind::Evict, bit}, why};
  carry_out(world, world.processes.begin()->second.tasks.front(), parting);
}

}  // namespace tandem::lockstep
