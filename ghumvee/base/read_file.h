#pragma once

#include <optional>
#include <string>

namespace tandem {

// What could be read, which is nothing if a process has just died. The offset is not moved.
std::string read_all(int fd);
std::string read_file(const std::string& path);
std::string read_link(const std::string& path);

// The number on a line `name:` of a file of procfs, other than its first line.
std::optional<int> read_field(const std::string& path, const std::string& name);

}  // namespace tandem
