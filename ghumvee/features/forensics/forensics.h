// Adds to each divergence what it most likely is, and whose input has caused it.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::forensics {

// Null for a single replica.
std::unique_ptr<tasks::Feature> investigator(tasks::World& world);

}  // namespace tandem::forensics
