// Waiting for descriptors, for time to pass and for other threads.
#pragma once

#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/time.h>

#include <ctime>

#include "broker/call_table.h"
#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Arg timeout() { return in<timespec>(); }
constexpr Arg time_left() { return out<timespec>().filled(Fill::Interrupted); }

// A timeout that the kernel counts down.
template <typename Time>
constexpr Arg countdown() {
  return in_out<Time>().filled(Fill::Always);
}

constexpr Row epoll_ctl_row(uint32_t operation, const char* name, Arg event) {
  return call(NAMED(SYS_epoll_ctl), Control, {fd(), integer(), fd(), event}, Never)
      .with(Act::EpollControl)
      .when(1, operation, name);
}

inline constexpr auto kPolls = std::to_array({
    call(NAMED(SYS_poll), Poll, {poll_fds(1), integer(), integer()}, Always),
    call(NAMED(SYS_ppoll), Poll,
         {poll_fds(1), integer(), countdown<timespec>(), wait_mask(), size()}, Always),
    call(NAMED(SYS_select), Poll,
         {integer(), fd_bits(0), fd_bits(0), fd_bits(0), countdown<timeval>()}, Always),
    call(NAMED(SYS_pselect6), Poll,
         {integer(), fd_bits(0), fd_bits(0), fd_bits(0), countdown<timespec>(), wait_mask_pair()},
         Always),

    call(NAMED(SYS_epoll_create), Descriptor, {integer()}, Never),
    call(NAMED(SYS_epoll_create1), Descriptor, {flags()}, Never),
    epoll_ctl_row(NAMED(EPOLL_CTL_MOD), epoll_entry()),
    epoll_ctl_row(NAMED(EPOLL_CTL_ADD), epoll_entry()),
    epoll_ctl_row(NAMED(EPOLL_CTL_DEL), unused()),
    refuse(NAMED(SYS_epoll_ctl), Control, EINVAL, kUnknownOperation).with(Act::EpollControl),
    call(NAMED(SYS_epoll_wait), Poll,
         {fd(), epoll_entries(2), integer(), integer().as(Role::Timeout)}, Always),
    call(NAMED(SYS_epoll_pwait), Poll,
         {fd(), epoll_entries(2), integer(), integer().as(Role::Timeout), wait_mask(), size()},
         Always),
    call(NAMED(SYS_epoll_pwait2), Poll,
         {fd(), epoll_entries(2), integer(), duration(), wait_mask(), size()}, Always),
    refuse(NAMED(SYS_epoll_ctl_old), Control, ENOSYS, kObsolete),
    refuse(NAMED(SYS_epoll_wait_old), Poll, ENOSYS, kObsolete),
});

constexpr Row futex_row(uint32_t operation, const char* name, Blocks blocks, Arg fourth = unused(),
                        Arg fifth = unused(), Arg sixth = unused()) {
  return call(NAMED(SYS_futex), Wait, {futex_word(), flags(), integer(), fourth, fifth, sixth},
              blocks)
      .when(1, operation, name, FUTEX_CMD_MASK);
}
constexpr Row refuse_futex(uint32_t operation, const char* name) {
  return futex_row(operation, name, Never)
      .refused(ENOSYS, "the kernel would change the word in the leader only");
}

// Such a call never reaches the kernel, so one that comes to ghumvee is refused.
constexpr Row lock_row(uint32_t operation, const char* name, Act act) {
  return futex_row(operation, name, Never)
      .with(act)
      .refused(ENOSYS, "IP-MON does it in the kernel's place, and no priority is inherited");
}

constexpr Row clock_nanosleep_row(Arg remainder) {
  return call(NAMED(SYS_clock_nanosleep), Wait, {integer(), flags(), timeout(), remainder}, Always)
      .with(Act::Sleep);
}

inline constexpr auto kWaits = std::to_array({
    futex_row(NAMED(FUTEX_WAKE), Never),
    futex_row(NAMED(FUTEX_WAIT_BITSET), Always, timeout(), unused(), flags()).with(Act::AwaitWord),
    futex_row(NAMED(FUTEX_WAIT), Always, timeout()).with(Act::AwaitWord),
    futex_row(NAMED(FUTEX_WAKE_BITSET), Never, unused(), unused(), flags()),
    futex_row(NAMED(FUTEX_REQUEUE), Never, integer(), futex_word()),
    futex_row(NAMED(FUTEX_CMP_REQUEUE), Never, integer(), futex_word(), integer()),
    futex_row(NAMED(FUTEX_WAKE_OP), Never, integer(), futex_word(), flags())
        .with(Act::ChangeWord)
        .everywhere(),
    lock_row(NAMED(FUTEX_LOCK_PI), Act::TakeLock),
    lock_row(NAMED(FUTEX_LOCK_PI2), Act::TakeLock),
    lock_row(NAMED(FUTEX_TRYLOCK_PI), Act::TryLock),
    lock_row(NAMED(FUTEX_UNLOCK_PI), Act::FreeLock),
    refuse_futex(NAMED(FUTEX_WAIT_REQUEUE_PI)),
    refuse_futex(NAMED(FUTEX_CMP_REQUEUE_PI)),
    refuse(NAMED(SYS_futex), Wait, ENOSYS, kUnknownOperation),
    refuse(NAMED(SYS_futex_waitv), Wait, ENOSYS, kNestedPointers),
    refuse(454, "futex_wake", Wait, ENOSYS, kHasOlderForm),
    refuse(455, "futex_wait", Wait, ENOSYS, kHasOlderForm),
    refuse(456, "futex_requeue", Wait, ENOSYS, kHasOlderForm),

    call(NAMED(SYS_nanosleep), Wait, {timeout(), time_left()}, Always).with(Act::Sleep),
    clock_nanosleep_row(unused()).when(1, TIMER_ABSTIME, "absolute", TIMER_ABSTIME),
    otherwise("relative", clock_nanosleep_row(time_left())),
    call(NAMED(SYS_pause), Wait, {}, Always).with(Act::AwaitSignal),
    call(NAMED(SYS_sched_yield), Wait, {}, Always).with(Act::Yield),
    call(kSpinYield, "spin_yield", Wait, {}, Always)
        .with(Act::Spin)
        .noting("the pause instruction"),
    call(kOrder, "order", Wait, {}, Never)
        .with(Act::Order)
        .noting("a lock function of parallel threads, if a signal has to be delivered there"),
});

}  // namespace tandem::broker::calls
