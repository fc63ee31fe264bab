// The end of tracees, and with them of tasks and processes.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::monitor {

// At an exit stop or a death. True if the twin has been killed and its replica is evicted for it,
// so that the program goes on.
bool handle_fall(tasks::World& world, tasks::TwinRef ref, tracee::Stop stop);

// If that is what has been killed. The next lockstep call starts another.
void handle_lost_keeper(tasks::World& world, tasks::RealPid tid);

void handle_death(tasks::World& world, tasks::TwinRef ref, int status);

// Kills followers that have checked all that their dead leader did, and forgets what has ended.
// True while some still have records to check, or a feature has work left for them.
bool settle_deaths(tasks::World& world);

}  // namespace tandem::monitor
