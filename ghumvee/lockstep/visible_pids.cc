// Pids in the arguments and results of calls, once the leader's are no longer the program's.
#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>

#include "ghumvee/lockstep/continuity.h"

namespace tandem::lockstep {
namespace {

using tasks::VisiblePid;

bool is(const Call& call, uint64_t number, std::initializer_list<uint64_t> operations) {
  return call.number == number && std::ranges::count(operations, call.arg(1)) != 0;
}

template <typename Change>
void change_pid_at(Twin& leader, uint64_t address, Change change) {
  tracee::RemoteMemory memory = leader.tracee.memory();
  if (address != 0) memory.store(address, change(memory.load<pid_t>(address)));
}

// The follower's copy of a child that died of a signal was killed with SIGKILL.
void show_status(Call& call, VisiblePid child, const Arguments& own) {
  const auto zombie = call.world.zombies.find(child);
  if (zombie == call.world.zombies.end() || !WIFSIGNALED(zombie->second.status)) return;
  const int status = zombie->second.status;
  tracee::RemoteMemory memory = call.task.leader().tracee.memory();
  if (call.number == SYS_wait4) {
    if (own[1] != 0) memory.store(own[1], status);
    return;
  }
  memory.store<int>(own[2] + offsetof(siginfo_t, si_code),
                    WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED);
  memory.store<int>(own[2] + offsetof(siginfo_t, si_status), WTERMSIG(status));
}

}  // namespace

void name_real_pids(Call& call) {
  const tasks::PidAliases& pids = call.world.pids;
  if (pids.empty()) return;
  Twin& leader = call.task.leader();
  Arguments arguments = own_arguments(leader);
  for (size_t at = 0; at < broker::kMaxArgs; ++at) {
    if (call.row().args.at(at).kind == broker::Kind::Pid)
      arguments.at(at) = int64_t{pids.to_real(static_cast<pid_t>(arguments.at(at)))};
  }
  const auto to_real = [&pids](pid_t pid) { return pids.to_real(pid); };
  if (is(call, SYS_fcntl, {F_SETOWN_EX}) && arguments[2] != 0)
    change_pid_at(leader, arguments[2] + offsetof(f_owner_ex, pid), to_real);
  if (is(call, SYS_ioctl, {FIOSETOWN, SIOCSPGRP, TIOCSPGRP}))
    change_pid_at(leader, arguments[2], to_real);
  if (call.number == SYS_timer_create) {
    arguments[0] = pids.to_real_clock(static_cast<clockid_t>(arguments[0]));
    if (arguments[1] != 0)
      change_pid_at(leader, arguments[1] + offsetof(sigevent, _sigev_un._tid), to_real);
  }
  tracee::set_arguments(leader.tracee.edit_registers(), arguments);
}

int64_t show_visible_pids(Call& call, int64_t result) {
  const tasks::PidAliases& pids = call.world.pids;
  if (pids.empty() || (result < 0 && !is(call, SYS_fcntl, {F_GETOWN}))) return result;
  Twin& leader = call.task.leader();
  const Arguments own = own_arguments(leader);
  const auto to_visible = [&pids](pid_t pid) { return pids.to_visible(pid); };
  constexpr size_t kSender = offsetof(siginfo_t, si_pid);
  if (call.number == SYS_waitid && own[2] != 0) {
    change_pid_at(leader, own[2] + kSender, to_visible);
    show_status(call, leader.tracee.memory().load<VisiblePid>(own[2] + kSender), own);
  }
  if (call.number == SYS_rt_sigtimedwait && own[1] != 0)
    change_pid_at(leader, own[1] + kSender, to_visible);
  if (is(call, SYS_fcntl, {F_GETOWN_EX}))
    change_pid_at(leader, own[2] + offsetof(f_owner_ex, pid), to_visible);
  if (is(call, SYS_fcntl, {F_GETLK}))
    change_pid_at(leader, own[2] + offsetof(struct flock, l_pid), to_visible);
  if (is(call, SYS_ioctl, {FIOGETOWN, SIOCGPGRP, TIOCGPGRP}))
    change_pid_at(leader, own[2], to_visible);

  constexpr std::array<uint64_t, 8> kGivePid{SYS_getpid,  SYS_gettid, SYS_getppid, SYS_getpgrp,
                                             SYS_getpgid, SYS_getsid, SYS_setsid,  SYS_wait4};
  if (std::ranges::count(kGivePid, call.number) == 0 && !is(call, SYS_fcntl, {F_GETOWN}))
    return result;
  const pid_t pid = to_visible(static_cast<pid_t>(result));
  if (call.number == SYS_wait4) show_status(call, VisiblePid{pid}, own);
  return pid;
}

}  // namespace tandem::lockstep
