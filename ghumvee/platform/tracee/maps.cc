#include "ghumvee/platform/tracee/maps.h"

#include <array>
#include <cctype>
#include <cinttypes>
#include <cstdio>

namespace tandem::tracee {

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::optional<MapsLine> parse_maps_line(std::string_view line) {
  // Most lines of smaps are details, whose names start with a capital.
  if (line.empty() || std::isupper(static_cast<unsigned char>(line.front())) != 0)
    return std::nullopt;
  const std::string text(line);
  MapsLine parsed;
  uint64_t end = 0;
  std::array<char, 5> permissions{};
  int name_at = 0;
  if (std::sscanf(text.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                  &parsed.span.start, &end, permissions.data(), &parsed.file_offset, &parsed.inode,
                  &name_at) != 5) {
    return std::nullopt;
  }
  parsed.span.size = end - parsed.span.start;
  parsed.is_executable = permissions[2] == 'x';
  parsed.name = text.substr(name_at);
  return parsed;
}

}  // namespace tandem::tracee
