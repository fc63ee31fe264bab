// The leader's part in a call: route it, publish it, run it, publish the result.
#pragma once

#include "broker/capture.h"
#include "ipmon/context.h"
#include "ipmon/outcome.h"

namespace tandem::ipmon {

void start_leading(const Context& context);
Outcome lead(const Context& context, broker::Capture& call);
void release_deferred(const Context& context);

}  // namespace tandem::ipmon
