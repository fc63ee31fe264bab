// Makes a courier out of a clone of the leader.
#pragma once

#include "ghumvee/core/space/companion.h"
#include "ghumvee/features/delivery/post_memory.h"

namespace tandem::delivery {

// The address after the `syscall` instruction at which the courier's token counts.
uint64_t courier_site(const space::Replica& replica);

// For a task whose leader is stopped in IP-MON. The courier runs when this returns. Null if the
// kernel refuses a process, or if the leader has died.
std::unique_ptr<space::Companion> launch_courier(tasks::World& world, tasks::Task& task,
                                                 const PostMemory& memory);

}  // namespace tandem::delivery
