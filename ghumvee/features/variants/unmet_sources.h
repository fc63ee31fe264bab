// Tells of each `from` in the rules that names no file which a replica has loaded.
#pragma once

#include <set>

#include "ghumvee/core/tasks/world.h"
#include "policies/rules/sources.h"

namespace tandem::variants {

class UnmetSources {
 public:
  explicit UnmetSources(tasks::World& world)
      : world_(world), unmet_(sources_in(world.options.variants.rules)) {}

  // Call this when the twin has a new program, or has mapped code.
  void look_at(const tasks::Twin& twin);
  // A library may be loaded at any time, so this is for when the replicas part or end.
  void warn();

 private:
  tasks::World& world_;
  std::vector<rules::Source> unmet_;
  std::set<std::string> programs_;
};

}  // namespace tandem::variants
