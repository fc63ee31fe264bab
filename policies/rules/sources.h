// The files that rules name with `from`. A name that fits none makes its step useless.
#pragma once

#include <string>
#include <vector>

#include "policies/rules/rule.h"

namespace tandem::rules {

struct Source {
  // Reads "file:line: ..." and ends with `fault`, such as "names no loaded file".
  [[nodiscard]] std::string warning(std::string_view fault) const;

  const Rule* rule;
  const Glob* name;
};

// Without `program`, and without the rules for observers, which serve many builds and may name
// functions.
std::vector<Source> sources_in(const RuleSet& set);

// What can be told without a run: the names that are unlike those of libraries.
std::vector<std::string> warnings_about(const RuleSet& set);

}  // namespace tandem::rules
