#include "policies/definition.h"

#include <fmt/core.h>

#include <algorithm>

#include "policies/vocabulary.h"

namespace tandem::policies {
namespace {

using broker::FdKind;
using broker::Route;
using broker::Row;

// Indexed by the kind of descriptor.
using Winners = std::array<const Rule*, broker::kFdKindCount>;

Winners winners_among(const std::vector<Rule>& rules, const Clauses& clauses) {
  Winners winners;
  for (size_t kind = 0; kind < winners.size(); ++kind)
    winners[kind] = find_winner(rules, clauses, kind);
  return winners;
}

bool needs_ghumvee(const Clause& clause) {
  return clause.condition || clause.verdict.action == Action::Log ||
         clause.verdict.action == Action::Kill;
}

int error_of(const Row& row, const Winners& winners) {
  if (row.runs == broker::Runs::Never) return row.error;
  const Rule* denial = nullptr;
  for (const Rule* rule : winners) {
    if (rule == nullptr || rule->action != Action::Deny) continue;
    if (denial != nullptr && denial->error != rule->error) {
      const auto [earlier, later] = std::minmax(denial, rule);
      throw BadInput(later->where,
                     fmt::format("{} is denied with another errno at {}; a call has one errno "
                                 "for all kinds of descriptor",
                                 title_of(row), earlier->where.text()));
    }
    denial = rule;
  }
  return denial == nullptr ? 0 : denial->error;
}

broker::RowRoutes routes_of(const Row& row, const Winners& winners) {
  broker::RowRoutes routes{.error = static_cast<uint16_t>(error_of(row, winners))};
  for (size_t kind = 0; kind < broker::kFdKindCount; ++kind) {
    const Route wanted = winners[kind] == nullptr ? Route::Lockstep : winners[kind]->route;
    routes.by_kind[kind] = permitted_route(row, static_cast<FdKind>(kind), wanted);
  }
  return routes;
}

bool is_of_default(const Rule* rule) { return rule != nullptr && rule->is_of_default; }

// Only lockstep calls earn exemptions. So an exempt call that the default preset routes otherwise
// goes back to lockstep, or a policy that extends the default could not exempt its writes.
void add_exemptions(const Temporal& temporal, const std::vector<Winners>& winners, Policy& policy) {
  for (const auto [row, kinds] : temporal.targets) {
    if (!can_run_in_process(*row) || policy.clauses.contains(row)) continue;
    broker::RowRoutes& routes = policy.routes[index_of(*row)];
    const int eligible = takes_descriptor(*row) ? ~bit_of(FdKind::Proc) : bit_of(FdKind::None);
    for (size_t kind = 0; kind < broker::kFdKindCount; ++kind) {
      if (!has_kind(kinds & eligible, kind)) continue;
      if (row->carried != broker::Carried::No && is_of_default(winners[index_of(*row)][kind]))
        routes.by_kind[kind] = Route::Lockstep;
      if (routes.by_kind[kind] == Route::Lockstep) {
        routes.temporal |= bit_of(static_cast<FdKind>(kind));
        policy.temporal = temporal.rule;
      }
    }
  }
}

}  // namespace

std::vector<Clauses> find_clauses(const std::vector<Rule>& rules) {
  std::vector<Clauses> all(broker::rows().size());
  for (size_t position = 0; position < rules.size(); ++position) {
    const Rule& rule = rules[position];
    for (const auto [row, kinds] : rule.targets) {
      Clauses& clauses = all[index_of(*row)];
      if (!rule.condition) {
        for (Clause& earlier : clauses) earlier.kinds &= ~kinds;
        std::erase_if(clauses, [](const Clause& earlier) { return earlier.kinds == 0; });
      }
      clauses.push_back({position, kinds, rule.condition, {rule.action, rule.error, rule.where}});
    }
  }
  return all;
}

const Rule* find_winner(const std::vector<Rule>& rules, const Clauses& clauses, size_t kind) {
  const auto found = std::ranges::find_if(clauses, [kind](const Clause& clause) {
    return !clause.condition && has_kind(clause.kinds, kind);
  });
  return found == clauses.end() ? nullptr : &rules[found->rule];
}

Policy compile(const Definition& definition) {
  Policy policy{.name = definition.name, .lead = definition.lead, .temporal = {}};
  // Whatever lies past the table fails closed.
  for (broker::RowRoutes& routes : policy.routes) routes.by_kind.fill(Route::Lockstep);
  std::vector<Clauses> all = find_clauses(definition.rules);
  std::vector<Winners> winners(all.size());
  for (const Row& row : broker::rows()) {
    Clauses& clauses = all[index_of(row)];
    // A row with clauses has no winners, and so all of its calls are in lockstep.
    if (std::ranges::any_of(clauses, needs_ghumvee)) {
      std::erase_if(clauses, [](const Clause& clause) {
        return !clause.condition && clause.verdict.action == Action::Run;
      });
      policy.clauses[&row].push_back(std::move(clauses));
    } else {
      winners[index_of(row)] = winners_among(definition.rules, clauses);
    }
    policy.routes[index_of(row)] = routes_of(row, winners[index_of(row)]);
    if (can_defer(row) && std::ranges::any_of(winners[index_of(row)], is_of_default))
      policy.deferred_by_default.push_back(index_of(row));
  }
  if (definition.temporal) add_exemptions(*definition.temporal, winners, policy);
  return policy;
}

}  // namespace tandem::policies
