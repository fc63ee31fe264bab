// What only the leader has, and a follower could not get from it after its death.
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "ghumvee/lockstep/continuity.h"

namespace tandem::lockstep {
namespace {

using tasks::Countdown;
using tasks::VisiblePid;

// Longer than any program runs, and short enough to add to a time.
constexpr int64_t kForeverSeconds = int64_t{1} << 32U;

Countdown::Duration duration_of(const timespec& time) {
  return std::chrono::seconds(std::min(time.tv_sec, kForeverSeconds)) +
         std::chrono::nanoseconds(time.tv_nsec);
}

Countdown::Duration duration_of(const timeval& time) {
  return duration_of(timespec{time.tv_sec, time.tv_usec * 1000});
}

void note_setting(tasks::PosixTimer& timer, const itimerspec& setting, bool is_absolute) {
  const bool counts_cpu_time = timer.clock < 0 || timer.clock == CLOCK_PROCESS_CPUTIME_ID ||
                               timer.clock == CLOCK_THREAD_CPUTIME_ID;
  Countdown& countdown = timer.countdown = {duration_of(setting.it_value),
                                            duration_of(setting.it_interval), counts_cpu_time};
  timespec now{};
  if (is_absolute && !counts_cpu_time && countdown.first.count() != 0 &&
      clock_gettime(timer.clock, &now) == 0) {
    countdown.set_at -= duration_of(now);
  }
}

void note_group(World& world, const Process& process) {
  std::erase_if(world.groups, [&world](const auto& group) {
    return kill(-raw(world.pids.real(group.first)), 0) != 0 && errno == ESRCH;
  });
  world.groups[process.pid] = process.real_pids;
}

// The followers' first processes have groups of their own in place of tandem's.
void repeat_setpgid(Call& call) {
  World& world = call.world;
  const VisiblePid pid = call.arg(0) == 0 ? call.process.pid : VisiblePid(call.arg(0));
  const VisiblePid group = call.arg(1) == 0 ? pid : VisiblePid(call.arg(1));
  const auto process = world.processes.find(pid);
  if (process == world.processes.end()) return;
  if (group == pid) note_group(world, process->second);
  process->second.group = world.groups.contains(group) ? group : VisiblePid{};
  if (!world.groups.contains(group)) return;
  for (Twin* follower : call.task.followers()) {
    const auto own = [&](const PerReplica<tasks::RealPid>& pids) {
      return static_cast<uint64_t>(raw(pids.at(follower->replica.index)));
    };
    follower->tracee.call(SYS_setpgid, {own(process->second.real_pids), own(world.groups[group])});
  }
}

void repeat_setsid(Call& call) {
  note_group(call.world, call.process);
  call.process.group = call.process.pid;
  for (Twin* follower : call.task.followers()) {
    // Whoever leads a group cannot start a session.
    follower->tracee.call(SYS_setpgid, {0, static_cast<uint64_t>(getpgrp())});
    if (follower->tracee.call(SYS_setsid, {}) < 0) follower->tracee.call(SYS_setpgid, {});
  }
}

}  // namespace

void prepare_heirs(Call& call) {
  tasks::Timers& timers = call.process.timers;
  const auto first = static_cast<int>(call.arg(0));
  switch (call.row().act) {
    case Act::SetAlarm:
      timers.interval_timers[ITIMER_REAL] = {std::chrono::seconds(static_cast<uint32_t>(first))};
      break;
    case Act::SetIntervalTimer: {
      const itimerval setting = call.input<itimerval>(1).value_or(itimerval{});
      timers.interval_timers[first] = {duration_of(setting.it_value),
                                       duration_of(setting.it_interval), first != ITIMER_REAL};
      break;
    }
    case Act::CreateTimer: {
      Twin& leader = call.task.leader();
      const int id = leader.tracee.memory().load<int>(own_arguments(leader)[2]);
      timers.posix_timers[id] = {first, call.input<sigevent>(1)};
      break;
    }
    case Act::SetTimer:
      note_setting(timers.posix_timers[first], call.input<itimerspec>(2).value_or(itimerspec{}),
                   (call.arg(1) & TIMER_ABSTIME) != 0);
      break;
    case Act::DeleteTimer: timers.posix_timers.erase(first); break;
    case Act::SetGroup: return repeat_setpgid(call);
    case Act::SetSession: return repeat_setsid(call);
    default: break;
  }
}

}  // namespace tandem::lockstep
