// --on-divergence contain: ends the domain that has diverged, and lets the others go on.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// Null in the other modes.
std::unique_ptr<tasks::Feature> containment(tasks::World& world);

}  // namespace tandem::recovery
