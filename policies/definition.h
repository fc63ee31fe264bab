// A policy as its author wrote it: rules in order, each with the place that it came from.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/route.h"
#include "policies/bad_input.h"
#include "policies/policy.h"
#include "policies/vocabulary.h"
#include "policies/yaml.h"

namespace tandem::policies {

// One row that a rule picks, on these kinds of descriptor.
struct Target {
  const broker::Row* row = nullptr;
  broker::FdKinds kinds = 0;
};

struct Rule {
  Location where;
  std::vector<Target> targets;
  Rows exceptions;
  std::shared_ptr<const Condition> condition;
  broker::Route route = broker::Route::Lockstep;  // Lockstep for `log`, and Deny for `kill`.
  Action action = Action::Run;
  int error = 0;               // For Action::Deny.
  bool is_of_default = false;  // It is written in the default preset's own file.
};

struct Temporal {
  Location where;
  std::vector<Target> targets;
  broker::TemporalRule rule;
};

struct Definition {
  std::string name;  // That of a preset, or the absolute path of a file.
  std::string description;
  std::vector<Rule> rules;  // Inherited ones first. The last that matches wins.
  broker::LeadLimits lead;
  std::optional<Temporal> temporal;
};

// Indexed like the call table. A rule is left out where a later one without conditions overrides
// it.
std::vector<Clauses> find_clauses(const std::vector<Rule>& rules);

// The rule without conditions that applies to a row on this kind of descriptor, or null.
const Rule* find_winner(const std::vector<Rule>& rules, const Clauses& clauses, size_t kind);

// Throws BadInput if rules contradict each other.
Policy compile(const Definition& definition);

// Stands for every kind but `socket`, as the ReMon paper's levels need.
inline constexpr std::string_view kNonSocket = "non-socket";

// The rows that `rule` picks for `route`. What it picks by name must be able to take that route;
// a class may hold rows that cannot, as long as it is not sensitive. The same goes for conditions.
std::vector<Target> read_selection(const yaml::Node& rule, broker::Route route,
                                   const Condition* condition = nullptr);
// The rows that it takes out of its classes.
Rows read_exceptions(const yaml::Node& rule);

// Why this row never takes an in-process route, as the end of "because ...". Empty if it can.
std::string_view why_not_in_process(const broker::Row& row);

inline bool can_run_in_process(const broker::Row& row) { return why_not_in_process(row).empty(); }

constexpr bool is_in_process(broker::Route route) { return route < broker::Route::Lockstep; }

// It reads or writes through a descriptor. On a file of procfs such a call reaches around IP-MON's
// protection key, so there it never runs in process.
bool moves_bytes(const broker::Row& row);
inline constexpr std::string_view kProcfsReason = "the files of procfs expose the replicas' memory";

// `wanted`, or the nearest stricter route that this row can take on this kind of descriptor.
broker::Route permitted_route(const broker::Row& row, broker::FdKind kind, broker::Route wanted);

}  // namespace tandem::policies
