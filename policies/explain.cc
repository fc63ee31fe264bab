#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "broker/names.h"
#include "policies/definition.h"
#include "policies/reader.h"
#include "policies/show.h"
#include "policies/vocabulary.h"
#include "policies/writing.h"

namespace tandem::policies {
namespace {

using broker::Class;
using broker::Route;
using broker::Row;

// Kinds or operations that have the same explanation are listed together.
struct Group {
  std::string text;
  Names names;
};

void add_to_group(std::vector<Group>& groups, const std::string& text, std::string_view name) {
  auto group = std::ranges::find(groups, text, &Group::text);
  if (group == groups.end()) group = groups.insert(group, {text, {}});
  add_once(group->names, name);
}

std::string field(std::string_view label, std::string_view text) {
  return wrap(text, fmt::format("    {:<10}", label), std::string(14, ' '));
}

std::string_view unchecked_power(Class call_class) {
  switch (call_class) {
    case Class::Write:
      return "send or store any bytes, secrets included, through an open descriptor";
    case Class::Read: return "take data from an open descriptor";
    case Class::Open: return "open any file that the program may read";
    case Class::Lookup: return "probe for files and move file offsets";
    case Class::Accept: return "take waiting connections";
    case Class::Close: return "close descriptors and so end connections";
    case Class::Control: return "change a descriptor's settings";
    case Class::Descriptor: return "make, copy or replace descriptors";
    case Class::Network: return "reach other hosts or listen for them";
    case Class::Timer: return "read, set or cancel timers";
    case Class::Sync: return "force writes to storage";
    case Class::Advice: return "slow the program down with false hints";
    case Class::Wait:
    case Class::Poll: return "delay the program or take its wake-ups";
    default: return "learn what the call returns";
  }
}

constexpr std::string_view kIsolation =
    "This rests on IP-MON's isolation, which is weaker than the process boundary against a "
    "leader that runs hostile code.";

// What keeps the leader from making a confirmed or deferred call by itself.
std::string_view basis(const Row& row) {
  if (!has_effect(row.call_class)) return kIsolation;
  if (row.carried == broker::Carried::No)
    return "The courier cannot make it, so it runs in lockstep.";
  return "The courier, a process outside all replicas, compares and makes it, or else it runs in "
         "lockstep.";
}

std::string exposure(const Row& row, Route route, const broker::LeadLimits& lead) {
  switch (route) {
    case Route::Relaxed:
      return fmt::format(
          "One who controls the leader alone can {} before the followers notice, which takes up to "
          "{} records or {}, and never past a confirmed or lockstep call. {}",
          unchecked_power(row.call_class), lead.records,
          yaml::duration_text(yaml::Duration(lead.milliseconds)), kIsolation);
    case Route::Deferred:
      return fmt::format(
          "The call returns at once, but has no effect until the followers agree, so one who "
          "controls the leader alone gains nothing by making it. {}",
          basis(row));
    case Route::Confirm:
      return fmt::format(
          "The call waits until the followers agree, so one who controls the leader alone gains "
          "nothing by making it. {}",
          basis(row));
    case Route::Lockstep:
      return "Has to make every replica issue the same call: the cross-process monitor compares "
             "them before it runs.";
    case Route::Deny: break;
  }
  return "Nothing: the call never runs.";
}

std::string origin(const Rule* rule, const Row& row, Route route, bool is_exempted) {
  if (row.runs == broker::Runs::Never) return "none: it is refused under every policy";
  if (rule == nullptr) return "none matches, and the default is lockstep";
  if (rule->route == route) return rule->where.text();
  std::string_view reason = why_not_in_process(row);
  if (reason.empty() && is_exempted) reason = "only lockstep calls earn exemptions";
  if (reason.empty()) {
    reason = route == Route::Confirm ? "its result is not known before it runs" : kProcfsReason;
  }
  return fmt::format("{} asks for {}, but {}", rule->where.text(), name_of(rule->route), reason);
}

std::string exemption(const Temporal& temporal, const Row& row) {
  const broker::TemporalRule& rule = temporal.rule;
  return fmt::format(
      "{}: after {} approvals, {:.3g}% of like calls are relaxed for {} to {} ms. With that "
      "chance, one who controls the leader alone can {}.",
      temporal.where.text(), rule.threshold, 100.0 * rule.share / kWholeShare, rule.min_window_ms,
      rule.max_window_ms, unchecked_power(row.call_class));
}

std::string explain_kind(const Definition& definition, const Policy& policy, const Row& row,
                         size_t kind, const Rule* winner) {
  const broker::RowRoutes& routes = policy.routes[index_of(row)];
  const Route route = routes.by_kind[kind];
  std::string text(name_of(route));
  if (route == Route::Deny) text += fmt::format(" ({})", errno_names()[routes.error - 1]);
  text += "\n" + field("rule:", origin(winner, row, route, has_kind(routes.temporal, kind)));
  text += field("attacker:", exposure(row, route, policy.lead));
  if (definition.temporal && has_kind(routes.temporal, kind)) {
    text += field("temporal:", exemption(*definition.temporal, row));
  }
  return text;
}

std::string explain_clause(const Policy& policy, const Row& row, const Clause& clause) {
  const Verdict& verdict = clause.verdict;
  std::string text(name_of(verdict.action));
  if (verdict.action == Action::Deny)
    text += fmt::format(" ({})", errno_names()[verdict.error - 1]);
  text += "\n";
  if (clause.condition) {
    for (const auto& [key, names] : clause.condition->keys())
      text += field("if:", fmt::format("{} {}", key, printable(joined(names))));
  }
  const Route route = verdict.refuses() ? Route::Deny : Route::Lockstep;
  const bool has_rule = !verdict.where.source.empty();
  return text +
         field("rule:", has_rule ? verdict.where.text()
                                 : "none; a call with a condition, log or kill is in lockstep") +
         field("attacker:", exposure(row, route, policy.lead));
}

// The last rule comes first, so that this reads as a chain of choices.
std::string explain_clauses(const Policy& policy, const Row& row, size_t kind) {
  std::string text;
  const Clauses& clauses = policy.clauses_of(row).front();
  for (const Clause& clause : std::views::reverse(clauses)) {
    if (!has_kind(clause.kinds, kind)) continue;
    text += explain_clause(policy, row, clause);
    if (!clause.condition) return text;
    text += "  otherwise: ";
  }
  return text + explain_clause(policy, row, {});
}

bool goes_by_clauses(const Policy& policy, const Row& row) {
  return policy.clauses.contains(&row) &&
         (row.runs != broker::Runs::Never || policy.verdict(row, 0, {}).action == Action::Kill);
}

std::string explain_row(const Definition& definition, const Policy& policy, const Row& row,
                        const Clauses& clauses) {
  std::string text = fmt::format("  class {}\n", name_of(row.call_class));
  if (row.runs != broker::Runs::Never && !can_run_in_process(row)) {
    text += field("limit:", fmt::format("lockstep or deny, because {}", why_not_in_process(row)));
  }
  text += field("note:", row.note);
  if (subject_of(row) == Subject::None && policy.asks_for_paths(row))
    text += field("paths:", "it is refused where it would get round a condition on paths");
  std::vector<Group> kinds;
  for (size_t kind = 0; kind < (takes_descriptor(row) ? broker::kFdKindCount : 1); ++kind) {
    const Rule* winner = find_winner(definition.rules, clauses, kind);
    add_to_group(kinds,
                 goes_by_clauses(policy, row) ? explain_clauses(policy, row, kind)
                                              : explain_kind(definition, policy, row, kind, winner),
                 kind_names()[kind]);
  }
  for (const Group& group : kinds) {
    const std::string scope = kinds.size() == 1 ? "" : " on " + joined(group.names);
    text += fmt::format("  route{}: {}", scope, group.text);
  }
  return text;
}

}  // namespace

std::string explain(const Definition& definition, std::string_view call,
                    std::string_view operation) {
  const auto rows = rows_named(call, {});
  const Policy policy = compile(definition);
  const std::vector<Clauses> clauses = find_clauses(definition.rules);
  std::vector<Group> operations;
  for (const Row& row : rows) {
    if (!operation.empty() && operation != operation_of(row)) continue;
    add_to_group(operations, explain_row(definition, policy, row, clauses[index_of(row)]),
                 operation_of(row));
  }
  if (operations.empty()) {
    throw BadInput({}, rows.size() == 1 ? fmt::format("{} has no operations", call)
                                        : unknown("operation", operation, operation_names(rows)));
  }
  std::string text;
  for (const Group& group : operations) {
    if (!text.empty()) text += "\n";
    text += wrap(fmt::format("{}{}{}", call, rows.size() == 1 ? "" : " ", joined(group.names)), "",
                 "    ");
    text += group.text;
  }
  return text;
}

}  // namespace tandem::policies
