#include "ghumvee/features/masking/logs.h"

#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/un.h>

#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::masking {
namespace {

const config::PathPatterns kUsualLogs{
    {"/var/log/*", "*.log", "/dev/log", "/run/systemd/journal/*"}};
constexpr size_t kMostRememberedFiles = 4096;

// Null unless it is a Unix socket. Its peer may have no name.
std::optional<std::string> local_peer_of(const UniqueFd& socket) {
  sockaddr_un peer{};
  socklen_t size = sizeof peer - 1;
  if (getpeername(socket.get(), reinterpret_cast<sockaddr*>(&peer), &size) != 0 ||
      peer.sun_family != AF_UNIX)
    return std::nullopt;
  return peer.sun_path;
}

}  // namespace

Logs::Logs(const tasks::World& world) : world_(world) {
  struct stat status {};
  fstat(STDERR_FILENO, &status);
  standard_error_ = identity_of(status);
}

bool Logs::matches(const std::string& path) const {
  return kUsualLogs.match(path) || world_.options.masking.logs.match(path);
}

bool Logs::include(tasks::Task& task, uint64_t fd) {
  const std::string link = task.leader().tracee.descriptor_path(fd);
  struct stat status {};
  if (stat(link.c_str(), &status) != 0) return false;
  const FileIdentity file = identity_of(status);
  // Standard output is no log where it shares a terminal with standard error, nor is each use of
  // /dev/null where that is discarded.
  const bool is_null_device = S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
  const bool is_standard_error =
      fd == STDERR_FILENO || (fd > STDERR_FILENO && file == standard_error_ && !is_null_device);

  // A server may put a client's connection in the place of standard error.
  if (S_ISSOCK(status.st_mode)) {
    const std::optional<std::string> peer =
        local_peer_of(lockstep::copy_leader_fd(world_, task, fd));
    return peer && (is_standard_error || matches(*peer));
  }
  if (is_standard_error || files_.contains(file)) return true;

  std::string path = read_link(link);
  if (status.st_nlink == 0) path = path.substr(0, path.rfind(" (deleted)"));
  if (!matches(path)) return false;
  if (files_.size() == kMostRememberedFiles) files_.clear();
  files_.insert(file);
  return true;
}

}  // namespace tandem::masking
