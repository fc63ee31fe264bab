// --threads parallel: gives each task a lane, and tells IP-MON which tasks run side by side.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::parallel {

std::unique_ptr<tasks::Feature> parallel_threads(tasks::World& world);

}  // namespace tandem::parallel
