// The descriptors that a call names, and what kind each is. Both monitors find that out alike.
#pragma once

#include <poll.h>
#include <sys/stat.h>

#include "broker/capture.h"

namespace tandem::broker {

// Files of procfs claim to be empty, which spares most files the question about their file system.
constexpr bool could_be_procfs(const struct stat& status) {
  return status.st_blocks == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

constexpr FdKind kind_of(const struct stat& status, bool is_proc) {
  switch (status.st_mode & S_IFMT) {
    case S_IFREG: return is_proc ? FdKind::Proc : FdKind::File;
    case S_IFDIR:
    case S_IFLNK: return FdKind::File;
    case S_IFIFO: return FdKind::Pipe;
    case S_IFSOCK: return FdKind::Socket;
    case S_IFCHR:
    case S_IFBLK: return FdKind::Device;
    default: return FdKind::Event;
  }
}

// Calls `visit(fd)` for each argument that is a descriptor.
template <typename Visit>
void for_each_fd(const Capture& call, Visit visit) {
  for (const size_t arg : Bits{call.row->descriptors}) visit(call.compared[arg]);
}

// The same for those in the arrays and sets of poll and select.
template <typename Visit>
void for_each_polled_fd(const Capture& call, Visit visit) {
  for (const Input& input : call.inputs) {
    const Kind kind = call.row->args[input.arg].kind;
    if (kind == Kind::PollFds) {
      const auto* entries = reinterpret_cast<const pollfd*>(input.data);
      for (size_t at = 0; at < input.size / sizeof(pollfd); ++at) visit(entries[at].fd);
    } else if (kind == Kind::FdSet) {
      for (size_t at = 0; at < input.size; ++at) {
        for (auto bits = static_cast<unsigned>(input.data[at]); bits != 0; bits &= bits - 1) {
          visit(8 * at + __builtin_ctz(bits));
        }
      }
    }
  }
}

// `kind_of_fd` gives FdKind::None for a descriptor that is not open.
template <typename KindOfFd>
FdKinds kinds_in(const Capture& call, KindOfFd kind_of_fd) {
  FdKinds kinds = 0;
  const auto add = [&](uint64_t fd) {
    if (const FdKind kind = kind_of_fd(fd); kind != FdKind::None) kinds |= bit_of(kind);
  };
  for_each_fd(call, add);
  if (call.row->call_class == Class::Poll) for_each_polled_fd(call, add);
  return kinds;
}

}  // namespace tandem::broker
