#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string_view>

namespace tandem {

class UnixAddress {
 public:
  // A path, or an abstract name after a NUL. Throws Error if it is too long.
  explicit UnixAddress(std::string_view path);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size_;
};

}  // namespace tandem
