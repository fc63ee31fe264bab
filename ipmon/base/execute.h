#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Runs a call without ghumvee: by an instruction, through the vDSO, or with the token.
int64_t execute_in_process(const Context& context, const broker::Capture& call);

}  // namespace tandem::ipmon
