// The scenarios that come with tandem, and those that a user names.
#pragma once

#include <string>
#include <vector>

#include "ghumvee/front/redteam/scenario.h"

namespace tandem::redteam {

// Each of `references` is a built-in scenario, or a file if it has a dot or a slash. None means all
// the built-in ones.
std::vector<Scenario> find_scenarios(const std::vector<std::string>& references);

}  // namespace tandem::redteam
