// Sorts each stop and each death of a tracee: handled at once, or an arrival at a rendezvous.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/front/monitor/forwarding.h"

namespace tandem::monitor {

void handle_stop(tasks::World& world, Forwarding& forwarding, tracee::Stop stop);

// At an exit stop or a death. True if the twin has been killed and its replica is evicted for it,
// so that the program goes on.
bool handle_fall(tasks::World& world, tasks::TwinRef ref, tracee::Stop stop);

void handle_death(tasks::World& world, tasks::TwinRef ref, int status);

// Kills followers that have checked all that their dead leader did, and forgets what has ended.
// True while some still have records to check, or a feature has work left for them.
bool settle_deaths(tasks::World& world);

}  // namespace tandem::monitor
