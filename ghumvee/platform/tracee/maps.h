// Lines of /proc/PID/maps.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/window.h"

namespace tandem::tracee {

struct MapsLine {
  broker::Span span;
  bool is_executable = false;
  uint64_t file_offset = 0;
  uint64_t inode = 0;
  std::string name;
};

std::vector<std::string_view> lines_of(std::string_view text);
// Null for any other line, such as those that smaps adds.
std::optional<MapsLine> parse_maps_line(std::string_view line);

}  // namespace tandem::tracee
