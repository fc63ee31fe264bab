// Reads one rule, from the word `rule` to its last step, and checks it.
#pragma once

#include "policies/rules/rule.h"
#include "policies/rules/tokens.h"

namespace tandem::rules {

Rule read_rule(Tokens& tokens);

// The words that can start a step.
const policies::Names& step_words();

}  // namespace tandem::rules
