// Reads one rule, from the word `rule` to its last step, and checks it.
#pragma once

#include "policies/rules/rule.h"
#include "policies/rules/tokens.h"

namespace tandem::rules {

inline constexpr size_t kMaxSteps = 64;
inline constexpr size_t kMaxPatterns = 64;  // In one step.

Rule read_rule(Tokens& tokens);

// The words that can start a step.
const policies::Names& step_words();

}  // namespace tandem::rules
