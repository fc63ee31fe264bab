// Clocks and timers. Only the leader has timers; their signals reach all replicas.
#pragma once

#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>

#include <csignal>
#include <ctime>

#include "broker/call_table.h"
#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

// The tid at 16 is compared though only SIGEV_THREAD_ID sets it. At worst it is the lower half of a
// stale pointer, which is the same in all replicas; so is the signal at 8 under SIGEV_NONE.
constexpr Arg notification() {
  return in<sigevent>().address_at(0).pid_at(16).junk_at(20, 44).as(Role::Notification);
}

// Padding follows three of the ints.
constexpr Arg clock_tuning() {
  return in_out<timex>().junk_at(4, 4).junk_at(44, 4).junk_at(116, 4).as(Role::ClockTuning);
}

inline constexpr auto kClocks = std::to_array({
    call(NAMED(SYS_clock_gettime), Time, {integer(), out<timespec>()}, Never)
        .with(Act::ReadClock)
        .with(InVdso),
    call(NAMED(SYS_clock_getres), Time, {integer(), out<timespec>()}, Never).with(InVdso),
    call(NAMED(SYS_gettimeofday), Time, {out<timeval>(), out<struct timezone>()}, Never)
        .with(Act::ReadTimeOfDay)
        .with(InVdso),
    call(NAMED(SYS_time), Time, {out<time_t>()}, Never).with(Act::ReadSeconds).with(InVdso),
    call(NAMED(SYS_times), Time, {out<tms>()}, Never),
    call(kReadTimestamp, "rdtsc", Time, {}, Never)
        .with(Act::ReadTimestamp)
        .noting("the rdtsc and rdtscp instructions"),

    call(NAMED(SYS_clock_settime), System, {integer(), in<timespec>()}),
    call(NAMED(SYS_settimeofday), System, {in<timeval>(), in<struct timezone>()}),
    call(NAMED(SYS_adjtimex), System, {clock_tuning()}),
    call(NAMED(SYS_clock_adjtime), System, {integer(), clock_tuning()}),

    call(NAMED(SYS_alarm), Timer, {integer()}, Never).with(Act::SetAlarm),
    call(NAMED(SYS_getitimer), Timer, {integer(), out<itimerval>()}, Never),
    call(NAMED(SYS_setitimer), Timer, {integer(), in<itimerval>(), out<itimerval>()}, Never)
        .with(Act::SetIntervalTimer),
    call(NAMED(SYS_timer_create), Timer, {integer(), notification(), out<int>()}, Never)
        .with(Act::CreateTimer),
    call(NAMED(SYS_timer_settime), Timer, {integer(), flags(), in<itimerspec>(), out<itimerspec>()},
         Never)
        .with(Act::SetTimer),
    call(NAMED(SYS_timer_gettime), Timer, {integer(), out<itimerspec>()}, Never),
    call(NAMED(SYS_timer_getoverrun), Timer, {integer()}, Never),
    call(NAMED(SYS_timer_delete), Timer, {integer()}, Never).with(Act::DeleteTimer),
    call(NAMED(SYS_timerfd_create), Descriptor, {integer(), flags()}, Never),
    call(NAMED(SYS_timerfd_settime), Timer, {fd(), flags(), in<itimerspec>(), out<itimerspec>()},
         Never),
    call(NAMED(SYS_timerfd_gettime), Timer, {fd(), out<itimerspec>()}, Never),
});

}  // namespace tandem::broker::calls
