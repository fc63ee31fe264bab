#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <utility>

namespace tandem {

using FileIdentity = std::pair<dev_t, ino_t>;

inline FileIdentity identity_of(const struct stat& file) { return {file.st_dev, file.st_ino}; }

inline std::optional<struct stat> status_at(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

}  // namespace tandem
