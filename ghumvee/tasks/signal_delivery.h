// Runs handlers in all replicas at the same point. Each function finds the whole crew stopped and
// outside IP-MON, and resumes it.
#pragma once

#include "ghumvee/tasks/task.h"

namespace tandem::tasks {

// The crew has left IP-MON with Request::Signal. False, with nothing done, if it has not.
bool deliver_after_call(Task& task);

// The held signal, if any, and those that the kernel would deliver before the next instruction.
void deliver_pending(Task& task);

// Every twin is at the delivery of the same fault.
void deliver_fault(Task& task, int signal);

// The kernel unblocks a fault's signal and resets its handler, even if the tracer then drops it.
void undo_forced_signal(Task& task, Twin& twin, int signal);

}  // namespace tandem::tasks
