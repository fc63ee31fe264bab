#include "ghumvee/platform/base/unix_address.h"

#include <fmt/core.h>

#include <cstddef>

#include "ghumvee/platform/base/error.h"

namespace tandem {

UnixAddress::UnixAddress(std::string_view path)
    : size_(offsetof(sockaddr_un, sun_path) + path.size()) {
  if (path.size() >= sizeof address_.sun_path) {
    throw Error(fmt::format("the path of a socket has at most {} bytes, not {}",
                            sizeof address_.sun_path - 1, path.size()));
  }
  path.copy(address_.sun_path, path.size());
}

}  // namespace tandem
