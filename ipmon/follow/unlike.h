// A call where replicas may be unlike. ghumvee decides; IP-MON only knows when to ask.
#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"
#include "ipmon/base/outcome.h"

namespace tandem::ipmon {

Outcome run_among_unlike(const Context& context, broker::Capture& call);

}  // namespace tandem::ipmon
