// Memory that the program's processes share by name, and files that change while they are mapped.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::sharing {

// POSIX shared memory, memfd, and what --shared-files names.
std::unique_ptr<tasks::Feature> shared_files(tasks::World& world);
// System V shared memory.
std::unique_ptr<tasks::Feature> segments(tasks::World& world);
// Lets a write from a mapped file start over if an outsider has changed that file under it.
std::unique_ptr<tasks::Feature> changing_files();

}  // namespace tandem::sharing
