#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// Makes `heir` the leader and ends the succession, unless the heir dies first. All of the former
// leader has fallen, and all of the heir has stopped at the end of its streams.
void take_over(tasks::World& world, space::Replica& heir);

}  // namespace tandem::recovery
