// Sorts each stop of a tracee: handled here and now, or an arrival for the task's rendezvous.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/front/monitor/forwarding.h"

namespace tandem::monitor {

void handle_stop(tasks::World& world, Forwarding& forwarding, tracee::Stop stop);

}  // namespace tandem::monitor
