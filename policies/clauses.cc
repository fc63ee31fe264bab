#include "policies/clauses.h"

#include <algorithm>
#include <array>

#include "policies/vocabulary.h"

namespace tandem::policies {

std::string_view name_of(Action action) {
  constexpr std::array kNames{"lockstep", "log", "deny", "kill"};
  return kNames.at(static_cast<size_t>(action));
}

const Clause* Clauses::find(size_t kind, const Facts& facts) const {
  const auto last = std::find_if(rbegin(), rend(), [&](const Clause& clause) {
    return has_kind(clause.kinds, kind) && (!clause.condition || clause.condition->holds(facts));
  });
  return last == rend() ? nullptr : &*last;
}

Verdict Clauses::verdict(broker::FdKinds kinds, const Facts& facts) const {
  Verdict strictest;
  for (const size_t kind : broker::Bits{kinds == 0 ? bit_of(broker::FdKind::None) : kinds}) {
    const Clause* clause = find(kind, facts);
    if (clause != nullptr && clause->verdict.action > strictest.action) strictest = clause->verdict;
  }
  return strictest;
}

bool Clauses::has_conditions() const {
  return std::ranges::any_of(*this, [](const Clause& each) { return each.condition != nullptr; });
}

bool Clauses::repeats(const Clauses& other) const {
  return std::ranges::equal(*this, other, [](const Clause& left, const Clause& right) {
    const bool asks_alike = left.condition && right.condition ? *left.condition == *right.condition
                                                              : left.condition == right.condition;
    return asks_alike && left.kinds == right.kinds && left.verdict.action == right.verdict.action &&
           left.verdict.error == right.verdict.error;
  });
}

}  // namespace tandem::policies
