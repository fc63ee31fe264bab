// `--inject`: one replica misbehaves at a chosen call, so that operators can try their alerts.
#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Counts the call, and says what to do wrong if it is the chosen one.
broker::Fault due_fault(const Context& context);

void flip_first_byte(broker::Capture& call);

// Makes the program crash or spin when IP-MON returns to it.
void derail(const Context& context, broker::Fault fault);

}  // namespace tandem::ipmon
