#include "ghumvee/core/space/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/memory_file.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::space {
namespace {

// The leader makes the file itself, so that it needs no descriptor of tandem's.
int64_t create_in(Twin& leader, uint64_t mailbox, const std::string& name) {
  leader.tracee.memory().write(mailbox, name.c_str(), name.size() + 1);
  const auto create = [&] {
    return leader.tracee.call(SYS_memfd_create, {mailbox, MFD_CLOEXEC | MFD_ALLOW_SEALING});
  };
  int64_t fd = create();
  rlimit own{};
  if (fd == -EMFILE && prlimit(raw(leader.process), RLIMIT_NOFILE, nullptr, &own) == 0) {
    const rlimit raised{own.rlim_max, own.rlim_max};
    prlimit(raw(leader.process), RLIMIT_NOFILE, &raised, nullptr);
    fd = create();
    prlimit(raw(leader.process), RLIMIT_NOFILE, &own, nullptr);
  }
  return fd;
}

}  // namespace

std::optional<SharedFile> SharedFile::create(const Crew& crew, const HiddenRegion& hidden,
                                             std::string_view name, uint64_t bytes) {
  Twin& leader = *crew.front();
  const auto leader_fd =
      static_cast<int>(create_in(leader, hidden.mailbox(leader), std::string(name)));
  if (leader_fd < 0) return std::nullopt;
  UniqueFd own = tracee::copy_descriptor(leader.process, leader.tracee.tid(), leader_fd);
  if (!own && leader.tracee.is_gone()) return std::nullopt;
  if (!own) throw_errno("take a descriptor from the leader with pidfd_getfd");
  // Another thread of a hostile leader could have given the number to a file of its choice. Sealing
  // fails for any such file, so it comes first.
  checked(fcntl(own.get(), F_ADD_SEALS, F_SEAL_SHRINK), "seal the replicas' shared memory");
  resize_memory_file(own.get(), bytes, "size the replicas' shared memory");
  checked(fcntl(own.get(), F_ADD_SEALS, F_SEAL_GROW), "seal the replicas' shared memory");

  return SharedFile{{crew, hidden, own.get(), leader_fd}, std::move(own)};
}

void SharedFile::seal() const {
  checked(fcntl(own.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL),
          "seal the replicas' shared memory");
}

Loan::Loan(const Crew& crew, const HiddenRegion& hidden, int file, int leader_fd)
    : Loan(
          crew, hidden, [file](const Twin&) { return file; }, leader_fd) {}

Loan::Loan(const Crew& crew, const HiddenRegion& hidden,
           const std::function<int(const Twin&)>& file_for, int leader_fd) {
  fds_.at(crew.front()->replica.index) = leader_fd;
  for (Twin* follower : std::span(crew).subspan(1)) {
    const int64_t fd =
        tracee::lend_descriptor(follower->replica.lending_socket.get(), file_for(*follower),
                                follower->tracee, hidden.mailbox(*follower));
    require(*follower, fd, "borrow a descriptor");
    fds_.at(follower->replica.index) = fd;
  }
}

void Loan::close_in(std::span<Twin* const> twins) const {
  for (Twin* twin : twins) twin->tracee.start_call(SYS_close, {fd_in(*twin)});
  for (Twin* twin : twins) twin->tracee.finish_call();
}

}  // namespace tandem::space
