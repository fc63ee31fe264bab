// Runs handlers in all replicas at the same point. Each function finds the whole crew stopped and
// outside IP-MON, and resumes it.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

// The crew has left IP-MON with Request::Signal. False, with nothing done, if it has not.
bool deliver_after_call(World& world, Task& task);

// The held signal, if any, and those that the kernel would deliver before the next instruction.
void deliver_pending(World& world, Task& task);

// Every twin is at the delivery of the same fault.
void deliver_fault(World& world, Task& task, int signal);

// The kernel unblocks a fault's signal and resets its handler, even if the tracer then drops it.
void undo_forced_signal(Task& task, Twin& twin, int signal);

}  // namespace tandem::lockstep
