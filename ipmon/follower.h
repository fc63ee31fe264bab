// A follower's part in a call: check it against the leader's, and take the leader's result.
#pragma once

#include "broker/capture.h"
#include "ipmon/context.h"
#include "ipmon/outcome.h"

namespace tandem::ipmon {

void start_following(const Context& context);
Outcome follow(const Context& context, broker::Capture& call);

}  // namespace tandem::ipmon
