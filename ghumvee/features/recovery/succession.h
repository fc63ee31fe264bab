// From the eviction of a leader to the moment at which a follower can take its place.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// Takes it as far as it can go now, if there is one. Throws Stopped if it cannot succeed.
void advance_succession(tasks::World& world);

}  // namespace tandem::recovery
