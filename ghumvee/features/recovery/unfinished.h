// What the former leader had done that its stream does not tell.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// For a task whose heir has stopped at the end of the stream: the result and outputs of its call.
void rescue_call(tasks::Task& task, tasks::Twin& heir);

struct VoidedCalls {
  std::vector<std::string> with_effects;
  bool is_harmless = true;  // The followers can make their own calls as if these had not run.
};

// Takes back all that an outvoted leader has done in a domain from `position` on, as far as it can.
VoidedCalls void_stream(tasks::World& world, tasks::Domain& domain, uint64_t position);

}  // namespace tandem::recovery
