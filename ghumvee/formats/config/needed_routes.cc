#include "ghumvee/formats/config/needed_routes.h"

#include <algorithm>

#include "broker/questions.h"

namespace tandem::config {
namespace {

using broker::Act;

// ghumvee must know a process's timers to set them again, and must translate pids.
void keep_in_lockstep(policies::Policy& policy) {
  for (const broker::Row& row : broker::rows()) {
    const bool sets_timer =
        row.call_class == broker::Class::Timer && row.args[0].kind != broker::Kind::Fd;
    // IP-MON knows the caller's own.
    const bool has_pids = names_pids(row) && row.act != Act::GetPid && row.act != Act::GetTid;
    if (!sets_timer && !has_pids) continue;
    broker::RowRoutes& routes = policy.routes.at(index_of(row));
    routes.temporal = 0;
    for (broker::Route& route : routes.by_kind) route = std::max(route, broker::Route::Lockstep);
  }
}

// A leader that ran ahead could close a descriptor before a rule has asked for its path.
void keep_descriptors_in_step(policies::Policy& policy) {
  for (const broker::Row& row : broker::rows()) {
    if (row.effect != broker::Effect::Closes && row.effect != broker::Effect::ClosesRange &&
        row.effect != broker::Effect::Replaces) {
      continue;
    }
    broker::RowRoutes& routes = policy.routes.at(index_of(row));
    for (broker::Route& route : routes.by_kind) route = std::max(route, broker::Route::Lockstep);
    routes.temporal = 0;
  }
}

// What these copy to a standard stream is in no record, so ghumvee must see them.
void route_copies_to_ghumvee(policies::Policy& policy) {
  for (const broker::Row& row : broker::rows()) {
    const auto raise = [&](broker::FdKind kind) {
      broker::Route& route = policy.routes.at(index_of(row)).by_kind.at(static_cast<size_t>(kind));
      route = std::max(route, broker::Route::Lockstep);
    };
    if (row.act == Act::CopyFile) raise(broker::FdKind::File);
    if (row.carried != broker::Carried::SendFile) continue;
    raise(broker::FdKind::Pipe);
    raise(broker::FdKind::Device);
  }
}

// A leader that has read on past a wrong write cannot be outvoted, since that input would be lost.
void hold_leader_at_output(policies::Policy& policy) {
  for (const uint16_t row : policy.deferred_by_default) {
    std::ranges::replace(policy.routes.at(row).by_kind, broker::Route::Deferred,
                         broker::Route::Confirm);
  }
}

}  // namespace

void raise_needed_routes(const RunOptions& run, policies::Policy& policy) {
  if (run.recovery.replaces_leader()) keep_in_lockstep(policy);
  if (run.recovery.mode == OnDivergence::Vote) hold_leader_at_output(policy);
  if (run.variants.rules.asks_for_paths(rules::Role::Voter)) keep_descriptors_in_step(policy);
  if (!run.recording.file.empty()) route_copies_to_ghumvee(policy);
}

}  // namespace tandem::config
