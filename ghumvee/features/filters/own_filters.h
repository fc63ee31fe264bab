// The program's own seccomp filters. In the kernel they would also judge the monitors' calls, so
// ghumvee keeps them, and has each call that they might not allow come to it.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::filters {

std::unique_ptr<tasks::Feature> own_filters(tasks::World& world);

}  // namespace tandem::filters
