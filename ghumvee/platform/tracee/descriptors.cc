#include "ghumvee/platform/tracee/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "ghumvee/platform/base/processes.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::tracee {
namespace {

constexpr int kPidfdThread = O_EXCL;

// A message with descriptors, and all that its header points to.
template <size_t kCapacity>
struct Letter {
  msghdr message{};
  iovec body{};
  uint64_t serial = 0;
  std::array<uint64_t, sizeof(cmsghdr) / sizeof(uint64_t)> control{};
  std::array<int, kCapacity> fds{};

  Letter& lying_at(uint64_t address, size_t count) {
    message.msg_iov = reinterpret_cast<iovec*>(address + offsetof(Letter, body));
    message.msg_iovlen = 1;
    message.msg_control = reinterpret_cast<void*>(address + offsetof(Letter, control));
    message.msg_controllen = CMSG_LEN(count * sizeof(int));
    body = {reinterpret_cast<void*>(address + offsetof(Letter, serial)), sizeof serial};
    return *this;
  }
};

uint64_t next_serial() {
  static uint64_t serial = 0;
  return ++serial;
}

// All processes of a replica share the socket, so a letter is sent and received in one go.
template <size_t kCapacity>
int64_t lend(int lending_socket, std::span<const int> fds, Tracee& follower, uint64_t borrowing_fd,
             uint64_t mailbox, bool closes_on_exec) {
  Letter<kCapacity> sent{.serial = next_serial()};
  std::ranges::copy(fds, sent.fds.begin());
  sent.lying_at(reinterpret_cast<uint64_t>(&sent), fds.size());
  const cmsghdr header{sent.message.msg_controllen, SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(sent.control.data(), &header, sizeof header);
  if (sendmsg(lending_socket, &sent.message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) return -errno;

  const uint64_t flags = MSG_DONTWAIT | (closes_on_exec ? MSG_CMSG_CLOEXEC : 0);
  // A process that was killed may have left its letter behind, which the serial number tells.
  for (;;) {
    follower.memory().store(mailbox, Letter<kCapacity>{}.lying_at(mailbox, fds.size()));
    const int64_t result = follower.call(SYS_recvmsg, {borrowing_fd, mailbox, flags});
    if (result < 0) return result;
    const auto received = follower.memory().load<Letter<kCapacity>>(mailbox);
    const bool is_whole = (received.message.msg_flags & MSG_CTRUNC) == 0;
    if (received.serial == sent.serial) return is_whole ? received.fds[0] : -EMFILE;
    if (is_whole) follower.call(SYS_close, {static_cast<uint64_t>(received.fds[0])});
  }
}

}  // namespace

bool can_copy_from_any_thread() { return static_cast<bool>(open_pidfd(getpid(), kPidfdThread)); }

UniqueFd copy_descriptor(RealPid process, RealPid thread, int fd) {
  UniqueFd pidfd = open_pidfd(raw(thread), kPidfdThread);
  if (!pidfd) pidfd = open_pidfd(raw(process));
  if (!pidfd) throw_if_exhausted("take a descriptor from a replica");
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_getfd, pidfd.get(), fd, 0)));
}

int64_t lend_descriptor(int lending_socket, int fd, Tracee& follower, uint64_t mailbox) {
  return lend<1>(lending_socket, {&fd, 1}, follower, kBorrowingFd, mailbox, true);
}

int64_t lend_without_socket(RealPid process, int fd, Tracee& tracee, uint64_t mailbox) {
  int64_t result = tracee.call(SYS_socketpair, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, mailbox});
  if (result < 0) return result;
  const auto ends = tracee.memory().load<std::array<uint32_t, 2>>(mailbox);
  const UniqueFd own_end = copy_descriptor(process, tracee.tid(), static_cast<int>(ends[0]));
  // Another thread of a hostile tracee could have given the number to a socket that leads outside.
  ucred maker{};
  socklen_t size = sizeof maker;
  getsockopt(own_end.get(), SOL_SOCKET, SO_PEERCRED, &maker, &size);
  result = maker.pid == raw(process)
               ? lend<1>(own_end.get(), {&fd, 1}, tracee, ends[1], mailbox, true)
               : -EMFILE;
  for (const uint32_t end : ends) tracee.call(SYS_close, {end});
  return result;
}

int64_t lend_descriptors(int lending_socket, std::span<const int> fds, Tracee& follower,
                         int borrowing_fd, uint64_t page, bool closes_on_exec) {
  return lend<kMostLentAtOnce>(lending_socket, fds, follower, borrowing_fd, page, closes_on_exec);
}

}  // namespace tandem::tracee
