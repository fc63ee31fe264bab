// Which steps down the evidence of a failed run speaks for.
#pragma once

#include <vector>

#include "ghumvee/front/fit/ladder.h"
#include "ghumvee/front/fit/trial.h"

namespace tandem::fit {

struct Remedy {
  Step step;
  std::string evidence;
  std::optional<Step> replaces{};  // A narrower pattern.
};

// The cheapest first. Some may have been taken already.
std::vector<Remedy> remedies_for(const Trial& failed, const Trial& native,
                                 const Position& position);

// For the mappings that were refused in a run, whether or not it has failed.
std::vector<Remedy> remedies_for_refusals(const Trial& trial, const Position& position);

}  // namespace tandem::fit
