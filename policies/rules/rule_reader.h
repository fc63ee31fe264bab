// Reads one rule and its patterns, and checks that each step may take its calls.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "policies/rules/pattern.h"
#include "policies/rules/rule.h"
#include "policies/rules/tokens.h"

namespace tandem::rules {

Rule read_rule(Tokens& tokens);

// The words that can start a step.
const policies::Names& step_words();

// Common flags, clocks and signals, and each operation that the call table knows by a constant.
const std::map<std::string_view, int64_t>& constants();

struct WrittenPattern {
  Pattern pattern;
  policies::Location where;
  // It is a class or `any`, so rows that its step may not take are dropped without an error.
  bool is_group = false;
};

WrittenPattern read_pattern(Tokens& tokens);

// Why this step cannot take this row under this pattern, or nothing if it can.
std::string objection(const Step& step, const Pattern& pattern, const broker::Row& row, Role role);

// The same for a rule that coalesces.
std::string objection_to_coalescing(const Pattern& pattern, const broker::Row& row);

}  // namespace tandem::rules
