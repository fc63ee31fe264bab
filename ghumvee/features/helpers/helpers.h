// Programs that --unreplicated names run once. To the replicas they are outsiders, and what they
// write or return is an input.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::helpers {

std::unique_ptr<tasks::Feature> unreplicated_helpers(tasks::World& world);

}  // namespace tandem::helpers
