// Moving a process to another domain, so that it takes turns with those whose memory it will share.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::sharing {

enum class Joining : uint8_t { Done, NotYet, Impossible };

// The caller's twins are stopped at a lockstep call, for which it keeps the turn. So its stream has
// been read to the end, and every other task of its domain waits.
Joining join(tasks::World& world, tasks::Task& caller,
             const std::shared_ptr<tasks::Domain>& domain);

}  // namespace tandem::sharing
