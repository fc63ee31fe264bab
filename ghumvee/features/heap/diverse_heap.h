// --heap diverse: gives each follower an allocator and a heap of its own, and serves them.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::heap {

std::unique_ptr<tasks::Feature> diverse_heap(tasks::World& world);

}  // namespace tandem::heap
