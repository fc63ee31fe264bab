#include "ghumvee/core/lockstep/guards.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "ghumvee/core/lockstep/judge.h"
#include "ghumvee/platform/base/processes.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

bool is_unstoppable(uint64_t signal) { return signal == SIGKILL || signal == SIGSTOP; }

// Natively the first process would be in tandem's place, as the leader of its group too.
pid_t target_of_kill(const AgreedCall& call) {
  const auto visible = static_cast<pid_t>(call.arg(0));
  const bool names_first = visible == -raw(call.world.first_process);
  const pid_t target = call.world.pids.to_real(visible);
  return names_first && getpgrp() == getpid() && getpgid(-target) == getpid() ? -getpid() : target;
}

// ghumvee's own parent may be a part of tandem.
pid_t tandems_parent(const World& world) {
  const pid_t parent = getppid();
  return world.is_hidden(parent) ? parent_pid_of(parent).value_or(0) : parent;
}

// The leader sends it, so that the kernel judges by the program's rights.
Outcome signal_in_tandems_place(AgreedCall& call) {
  const pid_t target = target_of_kill(call);
  // To an orphan ghumvee stands for init instead.
  const bool is_for_parent = target == getpid() && call.process.pid == call.world.first_process &&
                             !is_unstoppable(call.arg(1));
  if (!is_for_parent && target == call.world.pids.to_real(static_cast<pid_t>(call.arg(0))))
    return std::nullopt;
  const pid_t parent = is_for_parent ? tandems_parent(call.world) : 0;
  if (is_for_parent && parent == 0) return 0;  // It is in another pid namespace.
  return call.task.leader().tracee.call(
      SYS_kill, {static_cast<uint64_t>(is_for_parent ? parent : target), call.arg(1)});
}

// ghumvee ignores what the program sends to a group that it is in, but it cannot ignore these two.
Outcome signal_own_processes(AgreedCall& call) {
  const pid_t target = target_of_kill(call);
  const pid_t own_pid = raw(call.task.leader().process);
  const pid_t group = target == 0 ? getpgid(own_pid) : -target;
  if (target > 0 || !is_unstoppable(call.arg(1)) || (target != -1 && group != getpgrp()))
    return std::nullopt;

  tracee::Tracee& leader = call.task.leader().tracee;
  for (auto& [visible, process] : call.world.processes) {
    const pid_t pid = raw(call.world.pids.real(visible));
    const bool is_target = target == -1 ? pid != own_pid : getpgid(pid) == group;
    if (!is_target || process.life.has_leader_ended()) continue;
    if (call.arg(1) == SIGKILL) process.life.doom();
    if (pid != own_pid) leader.call(SYS_kill, {static_cast<uint64_t>(pid), call.arg(1)});
  }
  if (target != -1 && getpgid(own_pid) == group) kill(own_pid, static_cast<int>(call.arg(1)));
  return 0;
}

// Calls that name the target of a signal by other means than an argument.
Outcome guard_indirect_pids(const AgreedCall& call) {
  const broker::Row& row = call.row();
  if (row.call_class != broker::Class::Signal) return std::nullopt;
  pid_t target = 0;
  if (call.does(Act::SendSignal) && row.args[0].kind == broker::Kind::Fd) {
    if (call.arg(3) != 0 && is_unstoppable(call.arg(1))) return -EPERM;  // To a whole group.
    target = pid_behind(call.task.leader(), call.arg(0));
  } else if (call.does(Act::FileControl) && call.arg(1) == F_SETSIG &&
             is_unstoppable(call.arg(2))) {
    return -EINVAL;  // The owner may be a group that ghumvee is in.
  }
  for (const broker::Input& input : call.agreed().inputs) {
    const size_t offset = row.args.at(input.arg).pid_offset;
    if (offset != broker::kNoArg && offset + sizeof target <= input.size)
      std::memcpy(&target, input.data + offset, sizeof target);
  }
  return target > 0 && call.world.is_hidden(call.world.pids.to_real(target)) ? Outcome(-EPERM)
                                                                             : std::nullopt;
}

// Only such a wait could meet a companion, which is a child without an exit signal.
bool waits_only_for_companions(const AgreedCall& call) {
  if ((call.arg(Role::WaitOptions) & (__WALL | __WCLONE)) == 0) return false;
  for (const size_t position : call.row().positions_of(broker::Kind::Pid)) {
    const pid_t pid = call.world.pids.to_real(static_cast<pid_t>(call.arg(position)));
    if (pid != -1 && std::abs(pid) != getpgrp() && call.world.is_hidden(std::abs(pid))) return true;
  }
  const auto is_child = [&call](const auto& entry) {
    return entry.second.parent == call.process.pid;
  };
  return std::ranges::none_of(call.world.processes, is_child) &&
         std::ranges::none_of(call.world.zombies, is_child);
}

Outcome guard_pids(AgreedCall& call) {
  if (waits_only_for_companions(call)) return -ECHILD;
  if (const Outcome refusal = guard_indirect_pids(call)) return refusal;
  const broker::Row& row = call.row();
  if (row.is(Trait::ReachesGroups)) {
    if (const Outcome outcome = signal_own_processes(call)) return outcome;
    if (const Outcome outcome = signal_in_tandems_place(call)) return outcome;
  }
  // Asking about a process, or waiting for one, does nothing to it.
  if (row.call_class == broker::Class::Info || row.blocks == broker::Blocks::Always)
    return std::nullopt;
  for (const size_t position : row.positions_of(broker::Kind::Pid)) {
    const int64_t pid = call.world.pids.to_real(static_cast<pid_t>(call.arg(position)));
    // The group that tandem was started in is the program's too.
    const bool is_group = pid < 0 || call.does(Act::SetGroup);
    if (is_group && std::abs(pid) == getpgrp()) continue;
    if (!call.world.is_hidden(static_cast<pid_t>(std::abs(pid)))) continue;
    // ghumvee is the program's parent, so a program may well signal it or ask if it is there.
    if (pid != getpid()) return -ESRCH;
    return row.call_class == broker::Class::Signal ? 0 : -EPERM;
  }
  return std::nullopt;
}

}  // namespace

// A pidfd names its process in fdinfo, and a folder of procfs serves as one too.
pid_t pid_behind(const Twin& leader, uint64_t fd) {
  const std::string path = read_link(leader.tracee.descriptor_path(fd));
  return static_cast<pid_t>(read_field(leader.tracee.proc_path(fmt::format("fdinfo/{}", fd)), "Pid")
                                .value_or(std::atoi(&path[path.rfind('/') + 1])));
}

std::optional<int> denial_of(AgreedCall& call) {
  const broker::Row& row = call.row();
  const policies::Policy& policy = call.world.options.policy;
  if (policy.routes.at(index_of(row)).error == 0 && policy.clauses_of(row).empty())
    return std::nullopt;
  const Judge judge(call);
  if (row.runs != broker::Runs::Never || judge.verdict({}).action == policies::Action::Kill)
    return judge.enforce_by_arguments();
  call.world.reporter.unsupported(row, call.number, call.agreed().staged);
  return row.error;
}

Outcome guard(AgreedCall& call) {
  const bool is_mere_hint =
      call.does(Act::SetHeapEnd) || call.does(Act::DetachSegment) ||
      (call.does(Act::Map) && (call.arg(3) & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == 0);
  if (call.agreed().names_monitor && !is_mere_hint &&
      call.world.options.has(config::Guard::MonitorMemory)) {
    return call.row().call_class == broker::Class::Memory ? -ENOMEM : -EFAULT;
  }
  return call.world.options.has(config::Guard::Pids) ? guard_pids(call) : std::nullopt;
}

}  // namespace tandem::lockstep
