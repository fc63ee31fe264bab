// What the kernel tells of any process, traced or not.
#pragma once

#include <sys/types.h>

#include <optional>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem {

// Empty, with errno, if it fails.
UniqueFd open_pidfd(pid_t pid, int flags = 0);

// Null if procfs does not show the process, and 0 if its parent is outside this pid namespace.
// Throws Error if tandem is short of descriptors or memory.
std::optional<pid_t> parent_pid_of(pid_t pid);

}  // namespace tandem
