#include "ghumvee/core/lockstep/call.h"

#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "broker/descriptors.h"
#include "ghumvee/platform/tracee/descriptors.h"

namespace tandem::lockstep {
namespace {

uint64_t number_in(Twin& twin) { return static_cast<uint32_t>(twin.tracee.registers().orig_rax); }

}  // namespace

AgreedCall::AgreedCall(World& run, Task& caller)
    : world(run),
      task(caller),
      process(caller.process),
      number(number_in(caller.leader())),
      agreed_by(caller.leader().replica.index) {
  for (Twin* twin : task.crew) {
    captures.at(twin->replica.index).emplace(*twin, number_in(*twin), own_arguments(*twin));
  }
}

Loan::Loan(Task& task, int file, int leader_fd) : task_(task) {
  fds_.at(task.leader().replica.index) = leader_fd;
  for (Twin* follower : task.followers()) {
    const int64_t fd =
        tracee::lend_descriptor(follower->replica.lending_socket.get(), file, follower->tracee,
                                task.process.space->hidden.mailbox(*follower));
    space::require(*follower, fd, "borrow a descriptor");
    fds_.at(follower->replica.index) = fd;
  }
}

void Loan::end() const {
  for (Twin* follower : task_.followers())
    follower->tracee.start_call(SYS_close, {fd_in(*follower)});
  for (Twin* follower : task_.followers()) follower->tracee.finish_call();
}

UniqueFd copy_leader_fd(const Task& task, uint64_t fd) {
  const Twin& leader = task.leader();
  UniqueFd copy = task.process.keeper ? task.process.keeper->copy_descriptor(static_cast<int>(fd))
                                      : tracee::copy_descriptor(leader.process, leader.tracee.tid(),
                                                                static_cast<int>(fd));
  if (!copy && errno != EBADF && errno != ESRCH) throw_errno("take a descriptor from the leader");
  return copy;
}

broker::FdKinds kinds_of(const Task& task, const broker::Capture& call) {
  return kinds_in(call, [&task](uint64_t fd) {
    const std::string link = task.leader().tracee.proc_path("fd/" + std::to_string(fd));
    struct stat status {};
    struct statfs filesystem {};
    if (stat(link.c_str(), &status) != 0) return broker::FdKind::None;
    return broker::kind_of(status, broker::could_be_procfs(status) &&
                                       statfs(link.c_str(), &filesystem) == 0 &&
                                       filesystem.f_type == PROC_SUPER_MAGIC);
  });
}

}  // namespace tandem::lockstep
