// A task that spins until another acts, with no call and no `pause`, would keep the turn for ever.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::monitor {

// If all twins go round one short loop that changes nothing, it does not matter how often each
// has. They are then brought to the same place in it, and yield there.
void interrupt_spinning(tasks::World& world, tasks::Task& task);

}  // namespace tandem::monitor
