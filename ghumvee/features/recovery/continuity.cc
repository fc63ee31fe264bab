#include "ghumvee/features/recovery/continuity.h"

#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "ghumvee/core/lockstep/call.h"

namespace tandem::recovery {
namespace {

using broker::Act;
using tasks::Process;
using tasks::Task;
using tasks::Twin;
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

void note_setting(PosixTimer& timer, const itimerspec& setting, bool is_absolute) {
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

}  // namespace

void Continuity::note_group(const Process& process) {
  std::erase_if(groups_.real_pids, [this](const auto& group) {
    return kill(-raw(world_.pids.real(group.first)), 0) != 0 && errno == ESRCH;
  });
  groups_.real_pids[process.pid] = process.real_pids;
}

// The followers' first processes have groups of their own in place of tandem's.
void Continuity::repeat_setpgid(Task& task, const broker::Arguments& arguments) {
  const VisiblePid pid = arguments[0] == 0 ? task.process.pid : VisiblePid(arguments[0]);
  const VisiblePid group = arguments[1] == 0 ? pid : VisiblePid(arguments[1]);
  const auto found = world_.processes.find(pid);
  if (found == world_.processes.end()) return;
  Process& process = found->second;
  if (group == pid) note_group(process);
  process.attached.of<Belongings>().group = still_names(group) ? group : VisiblePid{};
  if (!still_names(group)) return;
  for (Twin* follower : task.followers()) {
    const auto own = [&](const tasks::PerReplica<tasks::RealPid>& pids) {
      return static_cast<uint64_t>(raw(pids.at(follower->replica.index)));
    };
    follower->tracee.call(SYS_setpgid, {own(process.real_pids), own(groups_.real_pids[group])});
  }
}

void Continuity::repeat_setsid(Task& task) {
  note_group(task.process);
  task.process.attached.of<Belongings>().group = task.process.pid;
  for (Twin* follower : task.followers()) {
    // Whoever leads a group cannot start a session.
    follower->tracee.call(SYS_setpgid, {0, static_cast<uint64_t>(getpgrp())});
    if (follower->tracee.call(SYS_setsid, {}) < 0) follower->tracee.call(SYS_setpgid, {});
  }
}

void Continuity::after_call(Task& task, const broker::Capture& call, int64_t result) {
  if (result < 0) return;
  Timers& timers = task.process.attached.of<Belongings>().timers;
  const auto first = static_cast<int>(call.compared[0]);
  switch (call.row->act) {
    case Act::SetAlarm:
      timers.interval_timers[ITIMER_REAL] = {std::chrono::seconds(static_cast<uint32_t>(first))};
      break;
    case Act::SetIntervalTimer: {
      const itimerval setting = lockstep::input_of<itimerval>(call, 1).value_or(itimerval{});
      timers.interval_timers[first] = {duration_of(setting.it_value),
                                       duration_of(setting.it_interval), first != ITIMER_REAL};
      break;
    }
    case Act::CreateTimer: {
      Twin& leader = task.leader();
      const int id = leader.tracee.memory().load<int>(lockstep::own_arguments(leader)[2]);
      timers.posix_timers[id] = {first, lockstep::input_of<sigevent>(call, 1)};
      break;
    }
    case Act::SetTimer:
      note_setting(timers.posix_timers[first],
                   lockstep::input_of<itimerspec>(call, 2).value_or(itimerspec{}),
                   (call.compared[1] & TIMER_ABSTIME) != 0);
      break;
    case Act::DeleteTimer: timers.posix_timers.erase(first); break;
    case Act::SetGroup: return repeat_setpgid(task, call.compared);
    case Act::SetSession: return repeat_setsid(task);
    default: break;
  }
}

void Continuity::on_new_process(Task& parent, Task& child, uint64_t /*clone_flags*/) {
  child.process.attached.of<Belongings>().group = parent.process.attached.of<Belongings>().group;
}

void Continuity::after_exec(Process& process) {
  process.attached.of<Belongings>().timers.posix_timers.clear();
}

bool Continuity::still_names(VisiblePid pid) const { return groups_.real_pids.contains(pid); }

}  // namespace tandem::recovery
