#include "ghumvee/tasks/keeper.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "broker/gate.h"
#include "ghumvee/space/ipmon_image.h"

namespace tandem::tasks {

// Without an exit signal it is no child that the program's waits could meet.
std::unique_ptr<Keeper> Keeper::start(tracee::Reaper& reaper, space::Twin& twin) {
  const tracee::RealPid pid = twin.tracee.clone(CLONE_VM | CLONE_FILES);
  if (raw(pid) == 0) return nullptr;
  auto keeper = std::make_unique<Keeper>(reaper, pid);
  if (!keeper->tracee.wait() || !keeper->pidfd_) return nullptr;
  keeper->tracee.inject_at(twin.replica.ipmon + space::ipmon_labels().stop);
  keeper->tracee.set_signal_mask(tracee::kAllSignals);
  keeper->tracee.call(SYS_setpgid, {});  // Out of reach of signals to the program's group.
  const uint64_t name = twin.replica.cells + CELL_MAILBOX;
  keeper->tracee.memory().store(name, std::to_array("tandem-keeper"));
  keeper->tracee.call(SYS_prctl, {PR_SET_NAME, name});
  return keeper;
}

Keeper::Keeper(tracee::Reaper& reaper, tracee::RealPid pid)
    : tracee(reaper, pid),
      reaper_(reaper),
      pidfd_(static_cast<int>(syscall(SYS_pidfd_open, raw(pid), 0))) {}

Keeper::~Keeper() {
  if (!tracee.is_gone()) reaper_.kill_and_reap(pid());
}

UniqueFd Keeper::copy_descriptor(int fd) const {
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_getfd, pidfd_.get(), fd, 0)));
}

void dismiss(std::unique_ptr<Keeper> keeper, space::Twin& twin) {
  if (!keeper) return;
  const auto pid = static_cast<uint64_t>(raw(keeper->pid()));
  keeper.reset();
  twin.tracee.call(SYS_wait4, {pid, 0, __WALL | WNOHANG});
}

}  // namespace tandem::tasks
