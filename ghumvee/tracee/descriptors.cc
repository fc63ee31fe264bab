#include "ghumvee/tracee/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace tandem::tracee {
namespace {

// A message with one descriptor, and all that its header points to.
struct Letter {
  msghdr message{};
  iovec body{};
  uint64_t serial = 0;
  std::array<uint64_t, sizeof(cmsghdr) / sizeof(uint64_t)> control{};
  int fd = -1;

  Letter& lying_at(uint64_t address) {
    message.msg_iov = reinterpret_cast<iovec*>(address + offsetof(Letter, body));
    message.msg_iovlen = 1;
    message.msg_control = reinterpret_cast<void*>(address + offsetof(Letter, control));
    message.msg_controllen = CMSG_SPACE(sizeof fd);
    body = {reinterpret_cast<void*>(address + offsetof(Letter, serial)), sizeof serial};
    return *this;
  }
};

}  // namespace

UniqueFd copy_descriptor(RealPid process, RealPid thread, int fd) {
  // A main thread that has exited has no descriptors, but only Linux 6.9 can ask another thread.
  constexpr int kPidfdThread = O_EXCL;
  UniqueFd pidfd(static_cast<int>(syscall(SYS_pidfd_open, raw(thread), kPidfdThread)));
  if (!pidfd) pidfd = UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, raw(process), 0)));
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_getfd, pidfd.get(), fd, 0)));
}

// All processes of a replica share the socket, so a descriptor is sent and received in one go.
int64_t lend_descriptor(int lending_socket, int fd, Tracee& follower, uint64_t mailbox) {
  static uint64_t serial = 0;
  Letter sent{.serial = ++serial, .fd = fd};
  sent.lying_at(reinterpret_cast<uint64_t>(&sent));
  const cmsghdr header{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(sent.control.data(), &header, sizeof header);
  if (sendmsg(lending_socket, &sent.message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) return -errno;

  // A process that was killed may have left its letter behind.
  for (;;) {
    follower.memory().store(mailbox, Letter{}.lying_at(mailbox));
    const int64_t result =
        follower.call(SYS_recvmsg, {kBorrowingFd, mailbox, MSG_DONTWAIT | MSG_CMSG_CLOEXEC});
    if (result < 0) return result;
    const auto received = follower.memory().load<Letter>(mailbox);
    if (received.serial == serial) return received.fd < 0 ? -EMFILE : received.fd;
    follower.call(SYS_close, {static_cast<uint64_t>(received.fd)});
  }
}

}  // namespace tandem::tracee
