#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem {

// Throws Error if errno says that tandem itself is short of descriptors or memory. Such a failure
// must not pass for a file or a process that is not there.
void throw_if_exhausted(std::string_view action);

// Close-on-exec, and empty if it cannot be opened. Throws Error only if tandem is short of
// descriptors or memory, as do the functions below that take a path.
UniqueFd try_to_open(const std::string& path, int flags);

// What could be read, which is nothing if a process has just died. The offset is not moved.
std::string read_all(int fd);
std::string read_file(const std::string& path);
std::string read_link(const std::string& path);
// The descriptors in a folder such as /proc/PID/fd.
std::set<int> descriptors_in(const std::string& folder);
// The link that leads to one of ghumvee's own descriptors.
inline std::string link_to(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

// The number on a line `name:` of a file of procfs, other than its first line.
std::optional<int64_t> read_field(const std::string& path, const std::string& name, int base = 10);

}  // namespace tandem
