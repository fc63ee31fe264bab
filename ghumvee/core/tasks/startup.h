// Brings a task to the point where it enters the program, and warns of weak code.
#pragma once

#include <string_view>

#include "ghumvee/core/tasks/world.h"

namespace tandem::tasks {

// After exec, with the crew stopped at the end of that call. False if a replica has died.
bool start_program(World& world, Task& task, bool is_first = true);

// How often to look for another process before sleeping. It is 0 unless there are cores to spare.
uint32_t spins_for(const World& world);

// Maps a new domain into the crew. Null if the leader has no descriptor to spare for it.
std::shared_ptr<Domain> open_domain(World& world, const Crew& crew, space::HiddenRegion& hidden);

// Resumes each twin in IP-MON, which takes the turn and goes on with the frame that `frame_for`
// gives.
void start_task(World& world, Task& task, const std::function<broker::Frame(Twin&)>& frame_for);

// Warnings about code that is less well guarded than the rest, at exec and when it is mapped.
// Says nothing if `count` is 0.
void warn_of_gadgets(World& world, std::string_view place, size_t count);
void warn_of_writable_code(World& world);
void warn_of_unshuffled(World& world, std::string_view file);

}  // namespace tandem::tasks
