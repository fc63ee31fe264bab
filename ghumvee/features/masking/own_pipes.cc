#include "ghumvee/features/masking/own_pipes.h"

#include <sys/socket.h>

#include <set>

#include "broker/codec.h"
#include "ghumvee/core/lockstep/file_parts.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::masking {
namespace {

using broker::Act;
using lockstep::status_of;
using tasks::Task;

constexpr size_t kLeastSweep = 4096;

std::set<FileIdentity> files_of(const Task& task) {
  std::set<FileIdentity> files;
  for (const int fd : descriptors_in(task.leader().tracee.proc_path("fd"))) {
    if (const auto status = status_of(task, fd)) files.insert(identity_of(*status));
  }
  return files;
}

std::vector<int> descriptors_passed_in(std::string_view control) {
  std::vector<int> fds;
  for (size_t at = 0; at + sizeof(cmsghdr) <= control.size();) {
    const auto length = broker::read_as<size_t>(control, at);
    if (length < sizeof(cmsghdr) || length > control.size() - at) break;
    const auto level = broker::read_as<int>(control, at + offsetof(cmsghdr, cmsg_level));
    const auto type = broker::read_as<int>(control, at + offsetof(cmsghdr, cmsg_type));
    for (size_t fd_at = sizeof(cmsghdr); fd_at + sizeof(int) <= length; fd_at += sizeof(int)) {
      if (level == SOL_SOCKET && type == SCM_RIGHTS)
        fds.push_back(broker::read_as<int>(control, at + fd_at));
    }
    at += CMSG_ALIGN(length);
  }
  return fds;
}

}  // namespace

void OwnPipes::before_call(Task& task, const broker::Capture& call) {
  for (const broker::Input& input : call.inputs) {
    if (input.part != broker::Part::Control) continue;
    for (const int fd :
         descriptors_passed_in({reinterpret_cast<const char*>(input.data), input.size})) {
      const std::optional<struct stat> passed = status_of(task, fd);
      if (passed && !far_end_of(task, call.compared[0])) forget(identity_of(*passed));
    }
  }
}

void OwnPipes::after_call(Task& task, const broker::Capture& call, int64_t result) {
  if ((call.row->act != Act::MakePipe && call.row->act != Act::MakeSocketPair) || result != 0 ||
      call.outputs.size() != 1)
    return;
  const auto ends = task.leader().tracee.memory().load<std::array<int, 2>>(call.outputs[0].address);
  const std::optional<struct stat> first = status_of(task, ends[0]);
  const std::optional<struct stat> second = status_of(task, ends[1]);
  if (!first || !second) return;
  if (far_ends_.size() >= sweep_at_ + kLeastSweep) forget_closed();
  far_ends_[identity_of(*first)] = identity_of(*second);
  far_ends_[identity_of(*second)] = identity_of(*first);
}

std::optional<FileIdentity> OwnPipes::far_end_of(const Task& task, uint64_t fd) {
  const std::optional<struct stat> status = status_of(task, fd);
  const auto found = status ? far_ends_.find(identity_of(*status)) : far_ends_.end();
  if (found == far_ends_.end()) return std::nullopt;
  const FileIdentity far_end = found->second;
  for (const auto& [pid, process] : world_.processes) {
    if (!process.is_replicated && files_of(process.tasks.front()).contains(far_end)) {
      forget(far_end);
      return std::nullopt;
    }
  }
  return far_end;
}

void OwnPipes::forget(FileIdentity end) {
  if (const auto node = far_ends_.extract(end)) far_ends_.erase(node.mapped());
}

void OwnPipes::forget_closed() {
  std::set<FileIdentity> open;
  for (const auto& [pid, process] : world_.processes) {
    const auto living = std::ranges::find(process.tasks, false, &Task::has_exited);
    if (living != process.tasks.end()) open.merge(files_of(*living));
  }
  std::erase_if(far_ends_, [&open](const auto& entry) {
    return !open.contains(entry.first) && !open.contains(entry.second);
  });
  sweep_at_ = 2 * far_ends_.size();
}

}  // namespace tandem::masking
