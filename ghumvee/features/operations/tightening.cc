#include "ghumvee/features/operations/tightening.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "broker/names.h"
#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/platform/base/read_file.h"
#include "policies/diff.h"

namespace tandem::operations {
namespace {

using broker::RouteTable;
using tasks::Process;
using tasks::Task;
using tasks::Twin;

uint64_t table_address(const Process& process, const Twin& twin) {
  return process.space->hidden.base(twin) + offsetof(broker::ProcessState, routes);
}

bool has_table(const Process& process, const Twin& twin, const RouteTable& routes) {
  const auto own = twin.tracee.memory().load<RouteTable>(table_address(process, twin));
  return std::memcmp(&own, &routes, sizeof own) == 0;
}

// Its child may have the table from before or after a change, and is not known yet.
bool is_cloning(const Task& task) {
  tracee::Tracee& leader = task.leader().tracee;
  return leader.is_calling() &&
         broker::find_row(tracee::number_in(leader.registers()), {}).act == broker::Act::Clone;
}

// A parallel task may never make another call. One that sleeps has no unpublished record.
bool is_at_rest(const Task& task) {
  const std::string status = read_file(task.leader().tracee.proc_path("status"));
  const bool is_awake = status.find("\nState:\tR") != std::string::npos;
  return (!is_awake || task.state_in(task.leader()).busy == 0) &&
         task.own_stream->followers_have_reached(task.own_stream->head());
}

// Describes the first call that `next` checks less than `present` does, if there is one.
std::optional<std::string> first_loosening(const policies::Policy& present,
                                           const policies::Policy& next) {
  if (auto verdict = first_looser_verdict(present, next)) return verdict;
  for (const broker::Row& row : broker::rows()) {
    if (next.clauses.contains(&row)) continue;  // All of its calls reach ghumvee.
    const broker::RowRoutes& before = present.routes.at(index_of(row));
    const broker::RowRoutes& after = next.routes.at(index_of(row));
    for (size_t index = 0; index < broker::kFdKindCount; ++index) {
      const broker::FdKinds kind = bit_of(static_cast<broker::FdKind>(index));
      const bool gains_exemptions = after.may_be_exempt(kind) && !before.may_be_exempt(kind);
      // The courier too compares outside the replicas, so it is no looser. The call then keeps the
      // stricter of its two routes.
      const bool goes_to_courier =
          row.carried != broker::Carried::No && after.route(kind) != broker::Route::Relaxed;
      if ((after.route(kind) >= before.route(kind) || goes_to_courier) && !gains_exemptions)
        continue;
      return fmt::format("{}{}{} would go from {} to {}", row.name,
                         *row.operation != '\0' ? " " : "", row.operation,
                         name_of(before.route(kind)),
                         gains_exemptions ? "temporal exemptions" : name_of(after.route(kind)));
    }
  }
  return std::nullopt;
}

RouteTable stricter_of(const RouteTable& present, const RouteTable& next) {
  RouteTable routes = next;
  for (size_t row = 0; row < routes.size(); ++row) {
    const broker::RowRoutes& before = present.at(row);
    broker::RowRoutes& after = routes.at(row);
    if (after.error == 0) after.error = before.error;
    for (size_t index = 0; index < broker::kFdKindCount; ++index) {
      const broker::FdKinds kind = bit_of(static_cast<broker::FdKind>(index));
      after.by_kind.at(index) = std::max(after.route(kind), before.route(kind));
      if (!before.may_be_exempt(kind)) after.temporal &= ~kind;
    }
  }
  return routes;
}

// The earlier clauses stay, and a call gets the strictest verdict. So none is ever lost.
void add_clauses(policies::Policy& policy, const policies::Policy& next) {
  for (const auto& [row, lists] : next.clauses) {
    policies::Clauses clauses = lists.front();
    // The client has sent the policy in resolved form, whose lines are not those of the file.
    for (policies::Clause& clause : clauses) clause.verdict.where.line = 0;
    std::vector<policies::Clauses>& present = policy.clauses[row];
    if (std::ranges::none_of(present, [&](const auto& each) { return each.repeats(clauses); }))
      present.push_back(std::move(clauses));
  }
}

}  // namespace

policies::Policy tightened(const config::RunOptions& run, policies::Policy next,
                           bool keeps_stricter) {
  config::raise_needed_routes(run, next);
  policies::Policy policy = run.policy;
  policy.name = next.name;
  if (const auto loosening = first_loosening(policy, next)) {
    if (!keeps_stricter) {
      throw LooserPolicy(fmt::format(
          "{} is looser: {}. --keep-stricter takes only what it tightens", next.name, *loosening));
    }
    policy.name = fmt::format("{}+{}", run.policy.name, next.name);
  }
  policy.routes = stricter_of(policy.routes, next.routes);
  add_clauses(policy, next);
  return policy;
}

void Tightening::begin(tasks::World& world) {
  marks_.clear();
  is_under_way_ = true;
  advance(world);
}

void Tightening::advance(tasks::World& world) {
  // A successor checks the old leader's last records as a follower.
  if (!is_under_way_ || world.is_between_leaders()) return;
  std::erase_if(marks_, [&](const auto& entry) { return !world.processes.contains(entry.first); });
  std::set<const space::AddressSpace*> being_copied;
  for (const auto& [pid, process] : world.processes) {
    if (std::ranges::any_of(process.tasks, is_cloning)) being_copied.insert(process.space.get());
  }
  is_under_way_ = false;
  for (auto& [pid, process] : world.processes) {
    if (!advance(process, world.options.policy.routes, !being_copied.contains(process.space.get())))
      is_under_way_ = true;
  }
}

bool Tightening::advance(Process& process, const RouteTable& routes, bool may_write) {
  const Task* task = process.living_task();  // A main thread that has exited has no memory.
  if (task == nullptr || !process.domain || process.life.has_leader_ended()) return true;
  const auto is_done = [&](const Twin* twin) { return has_table(process, *twin, routes); };
  const auto write = [&](const Twin* twin) {
    twin->tracee.memory().store(table_address(process, *twin), routes);
  };
  if (std::ranges::all_of(task->crew, is_done)) return true;
  if (!may_write) return false;

  Mark& mark = marks_[process.pid];
  const uint32_t leader = task->leader().replica.index;
  if (mark.domain.lock() != process.domain || mark.leader != leader) {
    write(&task->leader());
    std::atomic_thread_fence(std::memory_order_seq_cst);
    mark = {process.domain, leader, process.domain->head()};
    for (const Task& each : process.tasks) {
      if (each.own_stream) mark.lanes[each.id] = each.own_stream->head();
    }
  }
  // The holder of the turn may have routed one more call already, whose record starts at the mark.
  if (!task->own_stream && !process.domain->followers_have_reached(mark.head + 1)) return false;
  for (const Task& each : process.tasks) {
    if (each.own_stream && !each.own_stream->followers_have_reached(mark.lanes[each.id] + 1) &&
        !is_at_rest(each))
      return false;
  }
  std::ranges::for_each(task->followers(), write);
  return true;
}

}  // namespace tandem::operations
