// From rule files to a RuleSet, through every `use`. Everything here throws BadInput.
#pragma once

#include <string>
#include <vector>

#include "policies/presets.h"
#include "policies/rules/rule.h"

namespace tandem::rules {

inline constexpr int kVersion = 1;
inline constexpr size_t kMaxRules = 1024;
inline constexpr size_t kMaxFiles = 32;

// Names a built-in set or a file. A relative path starts at the folder of the file that names it.
struct Reference {
  std::string name;
  policies::Location named_at{};
};

// Earlier rules come first.
RuleSet read_referenced_rules(const std::vector<Reference>& references);
RuleSet read_rules(const std::vector<std::string>& names);

// Rules whose text is at hand.
RuleSet read_rules_text(std::string_view text, const std::string& source);

// As one file that loads again.
std::string show(const RuleSet& set);

std::span<const policies::Preset> built_in_sets();
inline policies::Names built_in_names() { return policies::preset_names(built_in_sets()); }

}  // namespace tandem::rules
