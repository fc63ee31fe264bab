// What a rule may do with a call. The reader refuses all else, so a loaded rule is a safe one.
#pragma once

#include <string>

#include "policies/rules/rule.h"

namespace tandem::rules {

// Why this step cannot take this row under this pattern, or nothing if it can.
std::string objection(const Step& step, const Pattern& pattern, const broker::Row& row, Role role);

// The same for a rule that coalesces.
std::string objection_to_coalescing(const Pattern& pattern, const broker::Row& row);

}  // namespace tandem::rules
