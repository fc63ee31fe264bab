#pragma once

#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/core/tasks/world.h"

namespace tandem::lockstep {

// From now on, the task's twins meet in ghumvee whenever they all have arrived.
void begin_lockstep(tasks::World& world, tasks::Task& task);

std::unique_ptr<tasks::Feature> temporal_exemptions(tasks::World& world);

}  // namespace tandem::lockstep
