#include "ghumvee/core/tasks/sockets.h"

#include <algorithm>
#include <filesystem>

#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::tasks {

UniqueFd copy_socket(const Task& task, int fd) {
  const Twin& leader = task.leader();
  std::error_code gone;
  // Closing a copy of anything else could flush it.
  if (!std::filesystem::is_socket(leader.tracee.descriptor_path(fd), gone)) return {};
  return tracee::copy_descriptor(leader.process, leader.tracee.tid(), fd);
}

bool has_socket(const Task& task, const std::function<bool(UniqueFd)>& test) {
  return std::ranges::any_of(descriptors_in(task.leader().tracee.proc_path("fd")), [&](int fd) {
    UniqueFd socket = copy_socket(task, fd);
    return socket && test(std::move(socket));
  });
}

}  // namespace tandem::tasks
