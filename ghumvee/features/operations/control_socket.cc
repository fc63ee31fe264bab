#include "ghumvee/features/operations/control_socket.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/processes.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/base/unix_address.h"

namespace tandem::operations {
namespace {

constexpr int kPeerPidfd = 77;  // SO_PEERPIDFD, since Linux 6.5.

UniqueFd stream_socket() {
  return UniqueFd(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                          "create the control socket"));
}

// With hidepid, procfs hides the processes of other users, so a missing one may still be alive.
bool is_living_stranger(pid_t pid) {
  siginfo_t unused{};
  const bool is_traced = waitid(P_PID, pid, &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
  return !is_traced && (kill(pid, 0) == 0 || errno == EPERM);
}

// tandem is a subreaper, so the program's orphans stay its descendants. A process that has gone
// may have been one: a replica can have a child connect and exit, and keep the connection.
bool may_descend_from_tandem(pid_t pid) try {
  while (pid != getpid()) {
    if (pid == 0) return false;  // The top of this pid namespace, or outside it.
    const std::optional<pid_t> parent = parent_pid_of(pid);
    if (!parent) return !is_living_stranger(pid);
    pid = *parent;
  }
  return true;
} catch (const Error&) {
  return true;  // There is no descriptor to find out with.
}

// The pid of a peer that has exited proves nothing, since another process may have it by now.
bool peer_has_exited(int connection) {
  int fd = -1;
  socklen_t size = sizeof fd;
  if (getsockopt(connection, SOL_SOCKET, kPeerPidfd, &fd, &size) != 0) return errno != ENOPROTOOPT;
  const UniqueFd peer(fd);
  pollfd entry{.fd = fd, .events = POLLIN, .revents = 0};
  return poll(&entry, 1, 0) != 0;
}

}  // namespace

SocketFile::~SocketFile() {
  struct stat present {};
  if (made_ && lstat(path_.c_str(), &present) == 0 && present.st_ino == made_->st_ino &&
      present.st_dev == made_->st_dev) {
    unlink(path_.c_str());
  }
}

UniqueFd SocketFile::listen() {
  const std::string action = "listen on the control socket " + report::printable(path_);
  const UnixAddress address(path_);
  UniqueFd listener = stream_socket();
  checked(fchmod(listener.get(), 0600), action);  // The file takes its mode from the socket.
  if (is_abandoned()) unlink(path_.c_str());
  checked(bind(listener.get(), address.get(), address.size()), action);
  checked(lstat(path_.c_str(), &made_.emplace()), action);
  checked(::listen(listener.get(), SOMAXCONN), action);
  return listener;
}

bool SocketFile::is_abandoned() const {
  struct stat status {};
  if (lstat(path_.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  const UnixAddress address(path_);
  const UniqueFd probe = stream_socket();
  return connect(probe.get(), address.get(), address.size()) != 0 && errno == ECONNREFUSED;
}

std::optional<ucred> operator_at(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_operator = getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                           (peer.uid == geteuid() || peer.uid == 0) &&
                           !may_descend_from_tandem(peer.pid) && !peer_has_exited(connection);
  return is_operator ? std::optional(peer) : std::nullopt;
}

}  // namespace tandem::operations
