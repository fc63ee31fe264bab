#include "ghumvee/core/space/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/platform/base/error.h"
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
  const int64_t leader_fd = create_in(leader, hidden.mailbox(leader), std::string(name));
  if (leader_fd < 0) return std::nullopt;
  SharedFile file{
      tracee::copy_descriptor(leader.process, leader.tracee.tid(), static_cast<int>(leader_fd))};
  if (!file.own && leader.tracee.is_gone()) return std::nullopt;
  if (!file.own) throw_errno("take a descriptor from the leader with pidfd_getfd");
  checked(ftruncate(file.own.get(), static_cast<off_t>(bytes)), "size the replicas' shared memory");
  checked(fcntl(file.own.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW),
          "seal the replicas' shared memory");

  file.fds.at(leader.replica.index) = leader_fd;
  for (Twin* follower : std::span(crew).subspan(1)) {
    const int64_t fd =
        tracee::lend_descriptor(follower->replica.lending_socket.get(), file.own.get(),
                                follower->tracee, hidden.mailbox(*follower));
    require(*follower, fd, "receive shared memory");
    file.fds.at(follower->replica.index) = fd;
  }
  return file;
}

void SharedFile::seal() const {
  checked(fcntl(own.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL),
          "seal the replicas' shared memory");
}

void SharedFile::close_in(const Crew& crew) const {
  call_in_all(crew, SYS_close, "close shared memory",
              [this](Twin& twin) { return Arguments{fd_in(twin)}; });
}

}  // namespace tandem::space
