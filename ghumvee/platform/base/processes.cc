#include "ghumvee/platform/base/processes.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ghumvee/platform/base/read_file.h"

namespace tandem {

UniqueFd open_pidfd(pid_t pid, int flags) {
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, flags)));
}

std::optional<pid_t> parent_pid_of(pid_t pid) {
  return read_field(fmt::format("/proc/{}/status", pid), "PPid");
}

}  // namespace tandem
