// Last resorts for a program that runs on and on without a call.
#pragma once

#include "ghumvee/tasks/world.h"

namespace tandem::monitor {

// Delivers the held signal wherever each replica happens to be between the same two calls.
void preempt_for_signal(tasks::World& world, tasks::Task& task);

// Lets the leader release its deferred output.
void preempt_for_output(tasks::World& world, tasks::Task& task);

}  // namespace tandem::monitor
