#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

namespace tandem::cli {

// On standard error, so that what a command prints can still go to a file.
inline void warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) fmt::print(stderr, "tandem: warning: {}\n", warning);
}

}  // namespace tandem::cli
