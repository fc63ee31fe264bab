// What ghumvee decides about a call where a table of routes cannot say it.
#pragma once

#include <memory>
#include <vector>

#include "broker/route.h"
#include "policies/condition.h"

namespace tandem::policies {

// From the loosest to the strictest.
enum class Action : uint8_t { Run, Log, Deny, Kill };

// "lockstep" for Run, since that is how ghumvee runs a call.
std::string_view name_of(Action action);

struct Verdict {
  [[nodiscard]] bool refuses() const { return action >= Action::Deny; }

  Action action = Action::Run;
  int error = 0;     // For Action::Deny.
  Location where{};  // Of the rule, if that is known.
};

// A rule, as far as it bears on one row.
struct Clause {
  size_t rule = 0;  // Its position in the definition.
  broker::FdKinds kinds = 0;
  std::shared_ptr<const Condition> condition;  // Null if it always holds.
  Verdict verdict;
};

// Of one row, in the order of the rules.
struct Clauses : std::vector<Clause> {
  // The last that matches, or null.
  [[nodiscard]] const Clause* find(size_t kind, const Facts& facts) const;
  // A call on several kinds of descriptor gets the strictest of their verdicts.
  [[nodiscard]] Verdict verdict(broker::FdKinds kinds, const Facts& facts) const;
  [[nodiscard]] bool has_conditions() const;
  // Whether they decide alike because they are written alike.
  [[nodiscard]] bool repeats(const Clauses& other) const;
};

}  // namespace tandem::policies
