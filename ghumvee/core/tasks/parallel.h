// The life of a task's lane. Without --threads parallel, these do nothing.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::tasks {

// When the task has its id, and before it runs.
void open_lane(Task& task);
// When its twins have died or left the program.
void close_lane(World& world, Task& task);

// For a child that has not started, in the domain of a parent that is stopped in clone.
void run_side_by_side(World& world, Task& parent, Task& child);

// For a thread that is about to end.
void release_clocks(const World& world, const Task& task);

// Whether the followers have checked all that the tasks of the process have done.
bool are_lanes_checked(const Process& process);

}  // namespace tandem::tasks
