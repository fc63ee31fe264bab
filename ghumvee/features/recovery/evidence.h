// Reports incidents. Backtraces and core files are made on a thread of their own.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// Reports those whose evidence is ready, in their order. At the end of a run it waits for all.
void report_incidents(tasks::World& world, bool is_last_chance = false);

// For a thread of an evicted replica at its exit stop, where a core file may still need it.
void release_unless_evidence(tasks::World& world, tracee::RealPid tid);

}  // namespace tandem::recovery
