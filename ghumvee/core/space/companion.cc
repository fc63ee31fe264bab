#include "ghumvee/core/space/companion.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "broker/gate.h"
#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/platform/base/processes.h"

namespace tandem::space {

// Without an exit signal it is no child that the program's ordinary waits could meet.
std::unique_ptr<Companion> Companion::start(tracee::Reaper& reaper, Twin& twin,
                                            uint64_t also_shared, std::string_view name) {
  const tracee::RealPid pid = twin.tracee.clone({CLONE_FILES | also_shared});
  if (raw(pid) == 0) return nullptr;
  auto companion = std::make_unique<Companion>(reaper, pid);
  tracee::Tracee& tracee = companion->tracee;
  if (!tracee.wait() || !companion->pidfd_) {
    dismiss(std::move(companion), twin);
    return nullptr;
  }
  tracee.inject_at(twin.replica.ipmon + ipmon_labels().stop);
  tracee.set_signal_mask(tracee::kAllSignals);
  tracee.call(SYS_setpgid, {});  // Out of reach of signals to the program's group.
  std::array<char, 16> padded{};
  name.copy(padded.data(), padded.size() - 1);
  const uint64_t address = twin.replica.cells + CELL_MAILBOX;
  tracee.memory().store(address, padded);
  tracee.call(SYS_prctl, {PR_SET_NAME, address});
  return companion;
}

Companion::Companion(tracee::Reaper& reaper, tracee::RealPid pid)
    : tracee(reaper, pid), reaper_(reaper), pidfd_(open_pidfd(raw(pid))) {}

// If it is gone for good, its pid may be another's by now.
Companion::~Companion() {
  const bool exists = pidfd_ ? syscall(SYS_pidfd_send_signal, pidfd_.get(), 0, nullptr, 0) == 0
                             : !tracee.is_known_gone();
  if (exists) reaper_.kill_and_reap(pid());
}

UniqueFd Companion::copy_descriptor(int fd) const {
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_getfd, pidfd_.get(), fd, 0)));
}

void dismiss(std::unique_ptr<Companion> companion, Twin& twin) {
  if (!companion) return;
  const auto pid = static_cast<uint64_t>(raw(companion->pid()));
  companion.reset();
  twin.tracee.call(SYS_wait4, {pid, 0, __WALL | WNOHANG});
}

}  // namespace tandem::space
