#include "ghumvee/platform/base/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace tandem {

void throw_errno(std::string_view action) {
  throw Error(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
}

}  // namespace tandem
