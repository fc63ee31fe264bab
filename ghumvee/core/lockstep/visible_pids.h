// Pids in the arguments and results of calls, once the leader's are no longer the program's.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

// Before and after the leader runs the call. The latter returns its result for the program.
void name_real_pids(AgreedCall& call);
int64_t show_visible_pids(AgreedCall& call, int64_t result);

}  // namespace tandem::lockstep
