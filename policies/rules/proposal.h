// Rules that would cover the differences between two runs, for a person to review.
#pragma once

#include <string>
#include <vector>

#include "policies/rules/call.h"

namespace tandem::rules {

// One place at which the runs differ. Their loaders' calls are left out.
struct Difference {
  std::optional<Call> before;  // The last call that both made.
  std::vector<Call> leaders;
  std::vector<Call> followers;
};

// A file that loads. What no rule may cover is in it as a comment, with the reason.
std::string propose(const std::vector<Difference>& differences);

}  // namespace tandem::rules
