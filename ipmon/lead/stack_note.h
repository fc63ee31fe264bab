// The leader's side of broker/stack_notes.h.
#pragma once

#include "broker/stack_notes.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// For the call whose Enter record is the next.
void note_stack(const Context& context, uint32_t now_ms);

}  // namespace tandem::ipmon
