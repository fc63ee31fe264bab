// A call on a priority-inheritance futex; see broker/lock_word.h.
#pragma once

#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Takes the call in the task's frame through the replicas, and leaves its result there.
using CallPath = void (*)(const Context& context, const Row& row);

void handle_lock_call(const Context& context, const Row& row, CallPath make_call);

}  // namespace tandem::ipmon
