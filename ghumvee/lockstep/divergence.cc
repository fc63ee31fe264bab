#include "ghumvee/lockstep/divergence.h"

#include <algorithm>

#include "ghumvee/lockstep/accounts.h"

namespace tandem::lockstep {
namespace {

using report::Reason;
using tasks::Task;
using tasks::World;

// Making the report takes a while, in which the leader must not go on.
void freeze_leader(World& world) {
  for (auto& [pid, process] : world.processes) {
    for (Task& task : process.tasks) {
      if (!task.crew.empty())
        ptrace(PTRACE_INTERRUPT, raw(task.leader().tracee.tid()), nullptr, nullptr);
    }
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

void conclude(World& world, Task& task, Reason reason, Offenders offenders,
              const std::string& remark) {
  const bool stops =
      world.options.recovery.mode != config::OnDivergence::Audit || (offenders & 1U) != 0;
  if (stops) freeze_leader(world);
  std::vector<report::Account> accounts = gather_accounts(task, offenders, remark);
  if (stops) world.kill_all();
  const report::Divergence divergence{refined(reason, accounts), std::move(accounts)};
  world.reporter.divergence(divergence);
  world.journal.note_divergence(task, divergence, offenders, stops);
  if (stops) throw tasks::Stopped{kDiverged};
  for (const space::Replica& replica : world.replicas) {
    if ((offenders >> replica.index & 1U) != 0) world.evict(replica.index);
  }
}

bool was_killed_while_stopped(Task& task, tasks::Twin& twin) {
  return task.arrival_of(twin) != tasks::Arrival::None && twin.tracee.is_gone();
}

}  // namespace

bool diverge(World& world, Task& task, Reason reason, Offenders offenders,
             const std::string& remark) {
  if (reason != Reason::Timeout && remark.empty() &&
      was_killed_while_stopped(task, task.leader()) &&
      task.process.domain->followers_have_reached(task.process.domain->head())) {
    return false;
  }
  conclude(world, task, reason, offenders, remark);
  return true;
}

void violation(World& world, Task& task, tasks::Twin& twin, const std::string& what) {
  if (!twin.tracee.is_gone()) conclude(world, task, Reason::Violation, bit_of(twin), what);
}

}  // namespace tandem::lockstep
