// procfs can show a replica another's layout, IP-MON's secrets or ghumvee's memory. What counts is
// the opened object, never the path that led to it.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

// Returns the descriptor that the leader has just opened, or closes it and returns an error.
int64_t judge_opened_file(World& world, Twin& leader, uint64_t fd);

// The result of a transfer that ghumvee refuses, or serves to each replica itself.
Outcome serve_procfs(AgreedCall& call);

}  // namespace tandem::lockstep
