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

bool has_socket_in_line(World& world, VisiblePid pid, const std::function<bool(UniqueFd)>& test) {
  for (auto found = world.processes.find(pid); found != world.processes.end();
       found = world.processes.find(found->second.parent)) {
    const Task* task = found->second.living_task();
    if (task != nullptr && !task->crew.empty() && has_socket(*task, test)) return true;
  }
  return false;
}

}  // namespace tandem::tasks
