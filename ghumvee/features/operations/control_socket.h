// The socket of --control, and who may use it.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include <cstddef>
#include <optional>
#include <string>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::operations {

// The socket's name in the file system, for as long as this lives.
class SocketFile {
 public:
  explicit SocketFile(std::string path) : path_(std::move(path)) {}
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile();

  // With mode 0600. It replaces only a socket on which nobody listens. Throws Error.
  UniqueFd listen();

 private:
  [[nodiscard]] bool is_abandoned() const;

  std::string path_;
  std::optional<struct stat> made_;
};

// Who has connected, if it is tandem's own user or root, and no process that tandem has started.
std::optional<ucred> operator_at(int connection);

// What both ends of the control socket agree on.
inline constexpr int kControlSchema = 1;
inline constexpr size_t kMostControlBytes = 4U << 20U;  // Of a request or a reply.

}  // namespace tandem::operations
