#include "ghumvee/features/recovery/timers.h"

#include <sys/time.h>

#include "ghumvee/core/lockstep/call.h"

namespace tandem::recovery {
namespace {

using broker::Act;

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

void Timers::note(space::Twin& leader, const broker::Capture& call, int64_t result) {
  if (call.row->act == Act::CreateTimer) ++creations;
  if (result < 0) return;
  const auto first = static_cast<int>(call.compared[0]);
  switch (call.row->act) {
    case Act::SetAlarm:
      interval_timers[ITIMER_REAL] = {std::chrono::seconds(static_cast<uint32_t>(first))};
      break;
    case Act::SetIntervalTimer: {
      const itimerval setting = lockstep::input_of<itimerval>(call, 1).value_or(itimerval{});
      interval_timers[first] = {duration_of(setting.it_value), duration_of(setting.it_interval),
                                first != ITIMER_REAL};
      break;
    }
    case Act::CreateTimer: {
      // The leader can write there, and an heir counts up to the id one call at a time.
      const int id = leader.tracee.memory().load<int>(lockstep::own_arguments(leader)[2]);
      if (id < creations) posix_timers[id] = {first, lockstep::input_of<sigevent>(call, 1)};
      break;
    }
    case Act::SetTimer:
      if (!posix_timers.contains(first)) break;
      note_setting(posix_timers[first],
                   lockstep::input_of<itimerspec>(call, 2).value_or(itimerspec{}),
                   (call.compared[1] & TIMER_ABSTIME) != 0);
      break;
    case Act::DeleteTimer: posix_timers.erase(first); break;
    default: break;
  }
}

}  // namespace tandem::recovery
