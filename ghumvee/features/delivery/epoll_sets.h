#pragma once

#include "ghumvee/platform/tracee/stop.h"

namespace tandem::delivery {

// The kernel keeps a closed descriptor in its epoll sets for as long as any copy of it is open.
// This takes the thread's descriptor `fd`, of which `copy` is ghumvee's copy, out of all of them.
// False if it could not.
bool remove_from_epoll_sets(tracee::RealPid process, tracee::RealPid thread, int fd, int copy);

}  // namespace tandem::delivery
