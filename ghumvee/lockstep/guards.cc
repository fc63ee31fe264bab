#include "ghumvee/lockstep/guards.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace tandem::lockstep {
namespace {

bool is_unstoppable(uint64_t signal) { return signal == SIGKILL || signal == SIGSTOP; }

// ghumvee ignores what the program sends to a group that it is in, but it cannot ignore these two.
Outcome signal_own_processes(Call& call) {
  const auto target = static_cast<pid_t>(call.arg(0));
  const pid_t own_pid = raw(call.process.pid);
  const pid_t group = target == 0 ? getpgid(own_pid) : -target;
  if (target > 0 || !is_unstoppable(call.arg(1)) || (target != -1 && group != getpgrp()))
    return std::nullopt;

  tracee::Tracee& leader = call.task.leader().tracee;
  for (const auto& [visible, process] : call.world.processes) {
    const pid_t pid = raw(visible);
    if (pid == own_pid || process.leader_status || (target != -1 && getpgid(pid) != group))
      continue;
    leader.call(SYS_kill, {static_cast<uint64_t>(pid), call.arg(1)});
  }
  if (target != -1 && getpgid(own_pid) == group) kill(own_pid, static_cast<int>(call.arg(1)));
  return 0;
}

Outcome guard_pids(Call& call) {
  const broker::Row& row = call.row();
  if (call.number == SYS_kill) {
    if (const Outcome outcome = signal_own_processes(call)) return outcome;
  }
  // Asking about a process, or waiting for one, does nothing to it.
  if (row.call_class == broker::Class::Info || row.blocks == broker::Blocks::Always)
    return std::nullopt;
  for (size_t position = 0; position < broker::kMaxArgs; ++position) {
    if (row.args.at(position).kind != broker::Kind::Pid) continue;
    const auto pid = static_cast<int64_t>(call.arg(position));
    // The group that tandem was started in is the program's too.
    const bool is_group = pid < 0 || call.number == SYS_setpgid;
    if (is_group && std::abs(pid) == getpgrp()) continue;
    if (!call.world.is_hidden(static_cast<pid_t>(std::abs(pid)))) continue;
    // ghumvee is the program's parent, so a program may well signal it or ask if it is there.
    if (pid != getpid()) return -ESRCH;
    return row.call_class == broker::Class::Signal ? 0 : -EPERM;
  }
  return std::nullopt;
}

}  // namespace

broker::FdKinds noted_kinds(const Call& call) {
  return call.process.domain->state().notes.at(call.task.id).kinds;
}

std::optional<int> denial_of(Call& call) {
  const broker::Row& row = call.row();
  if (row.runs == broker::Runs::Never) {
    call.world.reporter.unsupported(row, call.number, call.agreed().compared);
    return row.error;
  }
  const broker::RowRoutes& routes = call.world.options.policy.routes.at(index_of(row));
  if (routes.route(noted_kinds(call)) != broker::Route::Deny) return std::nullopt;
  call.world.reporter.denied(row, routes.error);
  return routes.error;
}

Outcome guard(Call& call) {
  const bool is_mere_hint =
      call.number == SYS_brk ||
      (call.number == SYS_mmap && (call.arg(3) & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0);
  if (call.agreed().names_monitor && !is_mere_hint &&
      call.world.options.has(config::Guard::MonitorMemory)) {
    return call.row().call_class == broker::Class::Memory ? -ENOMEM : -EFAULT;
  }
  return call.world.options.has(config::Guard::Pids) ? guard_pids(call) : std::nullopt;
}

}  // namespace tandem::lockstep
