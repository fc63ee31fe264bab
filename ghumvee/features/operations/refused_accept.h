// What a program's accept comes to when its connection has been closed for a ban.
#pragma once

#include "ghumvee/core/tasks/task.h"

namespace tandem::operations {

// It mostly starts over, since many programs give up at any error.
int64_t result_of_refused_accept(tasks::Task& task, int listener);

}  // namespace tandem::operations
