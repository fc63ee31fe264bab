#include "policies/rules/rule.h"

#include <fnmatch.h>

#include <algorithm>

namespace tandem::rules {
namespace {

bool comes_from(const Call& call, const std::vector<Glob>& libraries) {
  if (!call.libraries) return false;
  return std::ranges::any_of(call.libraries(), [&libraries](const std::string& name) {
    return std::ranges::any_of(libraries, [&name](const Glob& glob) { return glob.matches(name); });
  });
}

}  // namespace

const Pattern* Step::find(const Call& call) const {
  if (!rows[broker::index_of(*call.row)]) return nullptr;
  const auto found = std::ranges::find_if(
      patterns, [&call](const Pattern& pattern) { return pattern.matches(call); });
  if (found == patterns.end()) return nullptr;
  return libraries.empty() || comes_from(call, libraries) != excludes_libraries ? &*found : nullptr;
}

bool Step::takes_leaders(const Call& call) const {
  if (side != Side::Both) return find(call) != nullptr;
  return std::ranges::any_of(patterns,
                             [&](const Pattern& pattern) { return pattern.matches(call); });
}

bool RuleSet::asks_for_paths(Role role) const {
  return std::ranges::any_of(rules, [role](const Rule& rule) {
    return rule.applies_to(role) && std::ranges::any_of(rule.steps, [](const Step& step) {
             return std::ranges::any_of(step.patterns, &Pattern::asks_for_path);
           });
  });
}

const PrivatePath* RuleSet::find_private(Side side, const std::string& path) const {
  const auto found = std::ranges::find_if(private_paths, [&](const PrivatePath& entry) {
    return entry.side == side && fnmatch(entry.pattern.c_str(), path.c_str(),
                                         FNM_PATHNAME | FNM_LEADING_DIR | FNM_NOESCAPE) == 0;
  });
  return found == private_paths.end() ? nullptr : &*found;
}

}  // namespace tandem::rules
