// Gives each replica its own bytes back, where a read has brought stand-ins.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/masking/stand_ins.h"

namespace tandem::masking {

// Answers Request::OwnBytes. The leader's request finds the stand-ins, and what the followers are
// to have then waits for theirs. True if any bytes were changed.
bool give_own_bytes(tasks::World& world, StandIns& stand_ins, tasks::Task& task, tasks::Twin& twin);

}  // namespace tandem::masking
