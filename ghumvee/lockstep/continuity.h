// What a call that the leader runs needs so that the program notices no change of leader.
#pragma once

#include "ghumvee/lockstep/call.h"

namespace tandem::lockstep {

// Before and after the leader runs the call. The latter returns its result for the program.
void name_real_pids(Call& call);
int64_t show_visible_pids(Call& call, int64_t result);

// After it has succeeded: notes timers, and has followers form the same groups and sessions.
void prepare_heirs(Call& call);

}  // namespace tandem::lockstep
