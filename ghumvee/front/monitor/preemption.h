// Last resorts for a program that runs on and on without a call.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::monitor {

// True if the twin is now stopped in the program's code. Otherwise it goes on as usual.
bool pause_in_program(tasks::World& world, tasks::Task& task, tasks::Twin& twin);

// Delivers the held signal wherever each replica happens to be between the same two calls.
void preempt_for_signal(tasks::World& world, tasks::Task& task);

}  // namespace tandem::monitor
