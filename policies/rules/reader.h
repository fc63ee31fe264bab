// From rule files to a RuleSet, through every `use`. Everything here throws BadInput.
#pragma once

#include <string>
#include <vector>

#include "policies/rules/rule.h"

namespace tandem::rules {

inline constexpr int kVersion = 1;
inline constexpr size_t kMaxRules = 1024;
inline constexpr size_t kMaxFiles = 32;

// Each reference names a built-in set or a file. Earlier rules come first.
RuleSet read_rules(const std::vector<std::string>& references);

// Rules whose text is at hand.
RuleSet read_rules_text(std::string_view text, const std::string& source);

// As one file that loads again.
std::string show(const RuleSet& set);

}  // namespace tandem::rules
