// A follower's part in a call: check it against the leader's, and take the leader's result.
#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// A ruling on a call and the Enter record at the cursor, which takes the place of comparing them.
struct Pairing {
  broker::RecordHeader enter;
  broker::Ruling ruling = broker::Ruling::AsUsual;
  int64_t answer = 0;  // What ghumvee has returned when it was told of the result.
};

void start_following(const Context& context);
Outcome follow(const Context& context, broker::Capture& call, Pairing* pairing = nullptr);

Outcome run_among_unlike(const Context& context, broker::Capture& call);

}  // namespace tandem::ipmon
