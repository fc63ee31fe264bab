// A shorter path for relaxed reads of the clock, which are most calls of many servers. It writes
// and expects the same records as the ordinary one, which takes over if anything is unusual.
#pragma once

#include "ipmon/base/context.h"

namespace tandem::ipmon {

// False if the call is still to be made.
bool try_clock_path(broker::TaskState& task, const Row& row);

}  // namespace tandem::ipmon
