// Moving descriptors between the leader, ghumvee and the followers.
#pragma once

#include "ghumvee/platform/base/unique_fd.h"
#include "ghumvee/platform/tracee/tracee.h"

namespace tandem::tracee {

// A follower's only descriptor: its end of the socket over which it borrows the leader's files.
inline constexpr int kBorrowingFd = 0;

// Before Linux 6.9 a descriptor can be copied only from a main thread, which must not have exited.
bool can_copy_from_any_thread();

// ghumvee's own copy of a descriptor of this thread of `process`. Empty, with errno, if it fails.
UniqueFd copy_descriptor(RealPid process, RealPid thread, int fd);

// Gives the follower a close-on-exec copy of `fd`, and returns its number there or a negated errno.
// `mailbox` is memory that the follower's calls can use.
int64_t lend_descriptor(int lending_socket, int fd, Tracee& follower, uint64_t mailbox);

// The same for a leader, which gets a socket for the moment.
int64_t lend_without_socket(RealPid process, int fd, Tracee& tracee, uint64_t mailbox);

inline constexpr size_t kMostLentAtOnce = 253;  // The kernel's SCM_MAX_FD.

// The same for several, which get the lowest free numbers. `page` takes the place of the mailbox.
// Returns the first one's number, or a negated errno.
int64_t lend_descriptors(int lending_socket, std::span<const int> fds, Tracee& follower,
                         int borrowing_fd, uint64_t page, bool closes_on_exec);

}  // namespace tandem::tracee
