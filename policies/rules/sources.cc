#include "policies/rules/sources.h"

#include <fmt/core.h>

namespace tandem::rules {

std::string Source::warning(std::string_view fault) const {
  return fmt::format("{}: in the rule {}, from {} {}", rule->where.text(), rule->name,
                     policies::in_quotes(name->text()), fault);
}

std::vector<Source> sources_in(const RuleSet& set) {
  std::vector<Source> sources;
  for (const Rule& rule : set.rules) {
    if (rule.is_for_observers) continue;
    for (const Step& step : rule.steps) {
      for (const Glob& name : step.libraries) {
        if (!name.matches(kProgram)) sources.push_back({&rule, &name});
      }
    }
  }
  return sources;
}

std::vector<std::string> warnings_about(const RuleSet& set) {
  std::vector<std::string> warnings;
  for (const Source& source : sources_in(set)) {
    const std::string name = source.name->text();
    if (name.find('/') != std::string::npos) {
      warnings.push_back(source.warning("never matches; name the file without its folder"));
    } else if (name.find(".so") == std::string::npos && name.find('*') == std::string::npos) {
      warnings.push_back(source.warning(
          "is unlike the name of a library, such as \"libssl.so*\"; for the executable, write "
          "'from program'"));
    }
  }
  return warnings;
}

}  // namespace tandem::rules
