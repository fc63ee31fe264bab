// procfs can show a replica another's layout, IP-MON's secrets or ghumvee's memory. What counts is
// the opened object, never the path that led to it.
#pragma once

#include "ghumvee/lockstep/call.h"

namespace tandem::lockstep {

// After the leader's call: closes a file that it should not have got, and returns the new result.
int64_t judge_opened_file(Call& call, int64_t result);

// The result of a transfer that ghumvee refuses, or serves to each replica itself.
Outcome serve_procfs(Call& call);

}  // namespace tandem::lockstep
