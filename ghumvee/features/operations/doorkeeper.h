// --ban: bans the client that has caused a divergence, and closes its new connections as they are
// accepted.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/operations/bans.h"

namespace tandem::operations {

// Null without that option. It must come after the feature that finds the suspects.
std::unique_ptr<tasks::Feature> doorkeeper(tasks::World& world, Bans& bans);

}  // namespace tandem::operations
