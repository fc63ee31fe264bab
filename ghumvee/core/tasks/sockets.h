// The sockets that the leader has in a process.
#pragma once

#include "ghumvee/core/tasks/world.h"

namespace tandem::tasks {

// ghumvee's own copy, which is empty unless that descriptor is a socket.
UniqueFd copy_socket(const Task& task, int fd);

// Hands a copy of each to `test`, lowest number first, until that gives true.
bool has_socket(const Task& task, const std::function<bool(UniqueFd)>& test);
// The same for this process, and then for each of its ancestors in the program.
bool has_socket_in_line(World& world, VisiblePid pid, const std::function<bool(UniqueFd)>& test);

}  // namespace tandem::tasks
