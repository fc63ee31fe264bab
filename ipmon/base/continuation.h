// A tracee is woken even by signals that it ignores, and some calls then return early where they
// natively would not. Such a call is continued, in all replicas, with what is left of it.
#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// For the leader, after a call during which it was woken.
bool was_cut_short(const Context& context, const broker::Capture& call, int64_t result);

// Returns how many bytes the call has moved.
int64_t leave_remainder(broker::Capture& call, const Outcome& outcome,
                        broker::ProgramMemory& memory);

}  // namespace tandem::ipmon
