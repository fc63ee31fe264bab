// From the eviction of a leader to the moment at which a follower can take its place.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// Takes it as far as it can go now, if there is one. Throws Stopped if it cannot succeed.
void advance_succession(tasks::World& world);

// Makes `heir` the leader and ends the succession, unless the heir dies first. All of the former
// leader has fallen, and all of the heir has stopped at the end of its streams.
void take_over(tasks::World& world, space::Replica& heir);

// For a task whose heir has stopped at the end of the stream: the result and outputs of its call.
void rescue_call(tasks::Task& task, tasks::Twin& heir);

struct VoidedCalls {
  std::vector<std::string> with_effects;
  bool is_harmless = true;  // The followers can make their own calls as if these had not run.
};

// Takes back all that an outvoted leader has done in a domain from `position` on, as far as it can.
VoidedCalls void_stream(tasks::World& world, tasks::Domain& domain, uint64_t position);

}  // namespace tandem::recovery
