// Brings a task to the point where it enters the program.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::tasks {

// After exec, with the crew stopped at the end of that call. False if a replica has died.
bool start_program(World& world, Task& task, bool is_first = true);

// How often to look for another process before sleeping. It is 0 unless there are cores to spare.
uint32_t spins_for(const World& world);

// Maps a new domain into the crew. Null if the leader has no descriptor to spare for it.
std::shared_ptr<Domain> open_domain(World& world, const Crew& crew, space::HiddenRegion& hidden);

// For a process that has descriptors of its own, if its leader may have to be replaced.
void start_keeper(World& world, Task& task);

// Resumes each twin in IP-MON, which takes the turn and goes on with the frame that `frame_for`
// gives. `announce` comes first, when the task has its id.
void start_task(Task& task, const std::function<void()>& announce,
                const std::function<broker::Frame(Twin&)>& frame_for);

}  // namespace tandem::tasks
