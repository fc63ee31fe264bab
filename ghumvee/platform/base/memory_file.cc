#include "ghumvee/platform/base/memory_file.h"

#include <fmt/core.h>
#include <unistd.h>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/raised_limit.h"

namespace tandem {

void resize_memory_file(int fd, uint64_t bytes, std::string_view action) {
  const RaisedLimit limit(RLIMIT_FSIZE);
  if (bytes > limit.value()) {
    throw Error(fmt::format(
        "cannot {}: that takes a file of {} bytes, and the hard limit on file size is {}. Set only "
        "the soft limit (ulimit -S -f), or set it inside (tandem run -- prlimit --fsize={} "
        "PROGRAM)",
        action, bytes, limit.value(), limit.value()));
  }
  checked(ftruncate(fd, static_cast<off_t>(bytes)), action);
}

}  // namespace tandem
