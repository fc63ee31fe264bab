// --on-divergence audit: a follower that differs only in the arguments of a call stays, takes the
// leader's result, and goes on comparing.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// Null in the other modes. It takes away divergences that have been reported often enough, so it
// must come before the features that examine them.
std::unique_ptr<tasks::Feature> audit(tasks::World& world);

}  // namespace tandem::recovery
