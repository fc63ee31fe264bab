#include "policies/show.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "broker/names.h"
#include "policies/reader.h"
#include "policies/vocabulary.h"
#include "policies/writing.h"

namespace tandem::policies {
namespace {

using broker::FdKinds;
using broker::Route;
using broker::Row;
using KindsOf = std::function<FdKinds(const Row&)>;

// The operations of a call, by the kinds that `kinds_of` picks for them. Those that tandem refuses
// matter only among clauses, since a rule may `kill` for them.
std::map<FdKinds, Names> group_operations(std::string_view call, const KindsOf& kinds_of,
                                          bool with_refused) {
  std::map<FdKinds, Names> groups;
  for (const Row& row : rows_of(call)) {
    if (with_refused ? !is_refused_variant(row) : row.runs != broker::Runs::Never)
      add_once(groups[kinds_of(row)], operation_of(row));
  }
  return groups;
}

// List items that together pick just what `kinds_of` does. Each ends with `tail`.
std::string selections(const KindsOf& kinds_of, size_t indent, const std::string& tail,
                       bool with_refused = false) {
  std::map<FdKinds, Names, std::greater<>> whole_calls;
  std::string by_operation;
  for (const std::string_view call : call_names()) {
    const auto groups = group_operations(call, kinds_of, with_refused);
    for (const auto& [kinds, operations] : groups) {
      if (kinds == 0) continue;
      if (groups.size() == 1) {
        whole_calls[kinds].push_back(call);
      } else {
        by_operation += yaml_selection({call}, operations, kinds, indent) + tail;
      }
    }
  }
  std::string text;
  for (auto& [kinds, calls] : whole_calls) {
    std::ranges::sort(calls);
    text += yaml_selection(calls, {}, kinds, indent) + tail;
  }
  return text + by_operation;
}

std::string rules(const Policy& policy) {
  std::string text;
  for (const Route route : {Route::Relaxed, Route::Deferred, Route::Confirm}) {
    const auto routed = [&](const Row& row) {
      return kinds_on(policy.routes[index_of(row)], route);
    };
    text += selections(routed, 2, fmt::format("    route: {}\n", name_of(route)));
  }
  std::set<int> errors;
  for (const broker::RowRoutes& routes : policy.routes) {
    if (routes.error != 0) errors.insert(routes.error);
  }
  for (const int error : errors) {
    const auto denied = [&](const Row& row) -> FdKinds {
      const broker::RowRoutes& routes = policy.routes[index_of(row)];
      return routes.error == error ? kinds_on(routes, Route::Deny) : 0;
    };
    text += selections(denied, 2, yaml_ruling(nullptr, {Action::Deny, error}));
  }
  text += yaml_rules(policy.clauses);
  return text.empty() ? "rules: []\n" : "rules:\n" + text;
}

std::string time_text(uint32_t milliseconds) {
  return yaml::duration_text(yaml::Duration(milliseconds));
}

std::string temporal(const Policy& policy) {
  const broker::TemporalRule& rule = policy.temporal;
  if (rule.share == 0) return "";
  const auto exempt = [&](const Row& row) {
    const FdKinds kinds = policy.routes[index_of(row)].temporal;
    return kinds == 0 || takes_descriptor(row) ? kinds : kAllKinds;
  };
  // Five digits tell all 65536ths apart.
  return fmt::format(
      "temporal:\n  threshold: {}\n  share: {:.5f}\n  window: {{min: {}, max: {}}}\n  exempt:\n{}",
      rule.threshold, static_cast<double>(rule.share) / kWholeShare, time_text(rule.min_window_ms),
      time_text(rule.max_window_ms), selections(exempt, 4, ""));
}

}  // namespace

std::string yaml_rules(const std::map<const Row*, std::vector<Clauses>>& clauses) {
  std::map<size_t, std::map<const Row*, const Clause*>> by_rule;
  for (const auto& [row, lists] : clauses) {
    for (const Clause& clause : lists.front()) by_rule[clause.rule][row] = &clause;
  }
  std::string text;
  for (const auto& entry : by_rule) {
    const auto& rows = entry.second;
    const Clause& clause = *rows.begin()->second;
    const auto kinds_of = [&rows](const Row& row) -> FdKinds {
      return rows.contains(&row) ? rows.at(&row)->kinds : 0;
    };
    text += selections(kinds_of, 2, yaml_ruling(clause.condition.get(), clause.verdict),
                       clause.verdict.refuses());
  }
  return text;
}

std::string show(const Definition& definition) {
  const Policy policy = compile(definition);
  std::string text = fmt::format(
      "# The policy {}, resolved.\n"
      "# Every call that is not listed is in lockstep, unless tandem refuses it under every "
      "policy.\nversion: {}\n",
      printable(policy.name), yaml::kFormatVersion);
  if (!definition.description.empty()) {
    text += fmt::format("description: {}\n", yaml_text(definition.description));
  }
  text += fmt::format("lead:\n  buffer: {}\n  records: {}\n  time: {}\n",
                      yaml::byte_size_text(policy.lead.buffer_bytes), policy.lead.records,
                      time_text(policy.lead.milliseconds));
  return text + rules(policy) + temporal(policy);
}

std::string summarise(const Policy& policy) {
  std::array<int, broker::kRouteCount> counts{};
  for (const Row& row : broker::rows()) {
    ++counts[static_cast<size_t>(std::ranges::min(policy.routes[index_of(row)].by_kind))];
  }
  std::string text = "operations by their fastest route:";
  for (size_t route = 0; route < counts.size(); ++route) {
    text += fmt::format("{} {} {}", route == 0 ? "" : ",", counts[route], route_names()[route]);
  }
  if (policy.clauses.empty()) return text;
  return text + fmt::format("; {} with conditions, log or kill", policy.clauses.size());
}

}  // namespace tandem::policies
