#include <algorithm>

#include "broker/questions.h"
#include "ghumvee/formats/config/resolve.h"

namespace tandem::config {
namespace {

using broker::Act;
using broker::Route;

void keep_in_lockstep(broker::RowRoutes& routes) {
  routes.temporal = 0;
  for (Route& route : routes.by_kind) route = std::max(route, Route::Lockstep);
}

// After a change of leader, ghumvee must set a process's timers again, and must translate pids.
bool matters_to_heir(const broker::Row& row) {
  const bool sets_timer =
      row.call_class == broker::Class::Timer && row.args[0].kind != broker::Kind::Fd;
  // getpid and gettid need no help, since IP-MON knows the caller's own ids.
  const bool has_pids = names_pids(row) && row.act != Act::GetPid && row.act != Act::GetTid;
  return sets_timer || has_pids;
}

bool closes_descriptors(const broker::Row& row) {
  return row.effect == broker::Effect::Closes || row.effect == broker::Effect::ClosesRange ||
         row.effect == broker::Effect::Replaces;
}

// What these calls copy to a standard stream is in no record, so ghumvee must see them.
void route_copies_to_ghumvee(const broker::Row& row, broker::RowRoutes& routes) {
  const auto raise = [&](broker::FdKind kind) {
    Route& route = routes.by_kind.at(static_cast<size_t>(kind));
    route = std::max(route, Route::Lockstep);
    routes.temporal &= ~bit_of(kind);
  };
  if (row.act == Act::CopyFile) raise(broker::FdKind::File);
  if (row.carried != broker::Carried::SendFile) return;
  raise(broker::FdKind::Pipe);
  raise(broker::FdKind::Device);
}

// A leader that has read on past a wrong write cannot be outvoted, since that input would be lost.
void hold_leader_at_output(policies::Policy& policy) {
  for (const uint16_t row : policy.deferred_by_default)
    std::ranges::replace(policy.routes.at(row).by_kind, Route::Deferred, Route::Confirm);
}

}  // namespace

bool keeps_closes_in_lockstep(const policies::Policy& policy) {
  return std::ranges::all_of(broker::rows(), [&policy](const broker::Row& row) {
    const broker::RowRoutes& routes = policy.routes.at(index_of(row));
    return !closes_descriptors(row) ||
           (routes.temporal == 0 && std::ranges::min(routes.by_kind) >= Route::Lockstep);
  });
}

void raise_needed_routes(const RunOptions& run, policies::Policy& policy) {
  const bool asks_for_paths = run.variants.rules.asks_for_paths(rules::Role::Voter);
  for (const broker::Row& row : broker::rows()) {
    broker::RowRoutes& routes = policy.routes.at(index_of(row));
    if (run.recovery.replaces_leader() && matters_to_heir(row)) keep_in_lockstep(routes);
    // A leader that ran ahead could close a descriptor before a rule has asked for its path.
    if (asks_for_paths && closes_descriptors(row)) keep_in_lockstep(routes);
    if (run.holds_listeners() && binds_socket(row)) keep_in_lockstep(routes);
    if (!run.recording.file.empty()) route_copies_to_ghumvee(row, routes);
  }
  if (run.recovery.mode == OnDivergence::Vote) hold_leader_at_output(policy);
}

}  // namespace tandem::config
