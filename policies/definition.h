// A policy as its author wrote it: rules in order, each with the place that it came from.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "broker/route.h"
#include "policies/bad_input.h"
#include "policies/policy.h"

namespace tandem::policies {

// One row that a rule picks, on these kinds of descriptor.
struct Target {
  const broker::Row* row = nullptr;
  broker::FdKinds kinds = 0;
};

struct Rule {
  Location where;
  std::vector<Target> targets;
  broker::Route route = broker::Route::Lockstep;
  int error = 0;               // For Route::Deny.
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

// For each kind of descriptor, the rule that decides a row's route, or null if none matches.
using Winners = std::array<const Rule*, broker::kFdKindCount>;

// The result is indexed like the call table, and points into `rules`.
std::vector<Winners> find_winners(const std::vector<Rule>& rules);

// Throws BadInput if rules contradict each other.
Policy compile(const Definition& definition);

}  // namespace tandem::policies
