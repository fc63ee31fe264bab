// Lockstep where each replica has a layout of its own, or a rule has paired unequal calls.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

// Takes the place of the plain comparison. It also notes which addresses stand for each other.
bool agrees_with_leader(AgreedCall& call, Twin& follower);

// Gives the follower's call the leader's addresses, wherever both have one.
void align_addresses(Task& task, const Twin& follower, const rules::Call& leaders,
                     rules::Call& followers);

// Runs the twin's memory call in its own layout, as if there were no other replica. `file` is what
// an mmap maps if the twin has no descriptor for it. Returns what the twin gets.
int64_t change_own_memory(World& world, Task& task, Twin& twin, int file = -1);

// The same in each twin, for a memory call that all had to agree to.
Co<Outcome> change_each_memory(AgreedCall& call);

}  // namespace tandem::lockstep
