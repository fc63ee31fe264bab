// The keys by which a rule picks rows: calls, classes, operations and kinds.
#pragma once

#include <string_view>
#include <vector>

#include "policies/definition.h"
#include "policies/yaml.h"

namespace tandem::policies {

// Stands for every kind but `socket`, as the ReMon paper's levels need.
inline constexpr std::string_view kNonSocket = "non-socket";

// The rows that `rule` picks for `route`. What it picks by name must be able to take that route;
// a class may hold rows that cannot, as long as it is not sensitive.
std::vector<Target> read_selection(const yaml::Node& rule, broker::Route route);

}  // namespace tandem::policies
