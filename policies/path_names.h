// The names by which conditions know files: paths without links, as tandem sees them.
#pragma once

#include <string>
#include <string_view>

namespace tandem::policies {

inline constexpr std::string_view kOwnProcFolder = "/proc/self";

// The name of what a link such as /proc/PID/fd/N leads to. Empty if the kernel cannot tell. A file
// that was deleted keeps its name, and a pipe has one such as "/pipe:[123]".
std::string name_behind(const std::string& link);

// Follows the links in the names before the first wildcard, as far as those exist.
std::string with_links_followed(std::string_view pattern);

}  // namespace tandem::policies
