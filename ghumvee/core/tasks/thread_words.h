// The words that the kernel changes when a thread ends. It would do so outside the turn, and in a
// follower it would miss robust mutexes, which hold the leader's tid. So ghumvee does it first.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::tasks {

// Marks the robust mutexes that the task holds in one twin, and returns their addresses.
std::vector<uint64_t> abandon_robust_mutexes(const Task& task, const Twin& twin);
// The same for a thread with this list, at the twin's own address, and this tid.
std::vector<uint64_t> abandon_robust_mutexes(uint64_t list, VisiblePid tid, const Twin& twin);

// Both kinds, in the whole crew of `ending`. `caller` holds the turn, is stopped, and wakes
// waiters.
void release_thread_words(Task& ending, Task& caller, bool clears_tid);

// For all threads of the caller's process, which is ending, if others share its memory.
void release_shared_words(Task& caller);

// After a process that shares memory has died, for the tasks that wait on its mutexes.
void rouse_waiters(World& world, const Process& dead);

}  // namespace tandem::tasks
