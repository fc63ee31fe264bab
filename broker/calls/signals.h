// Sending, masking and handling signals.
#pragma once

#include <csignal>
#include <ctime>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

// The kernel's structures: glibc's have room for 1024 signals.
using KernelSigset = uint64_t;
struct KernelSigaction {
  uint64_t handler;
  uint64_t flags;
  uint64_t restorer;
  KernelSigset mask;
};

constexpr Arg action(Arg arg) {
  return arg.address_at(offsetof(KernelSigaction, handler))
      .address_at(offsetof(KernelSigaction, restorer));
}

// With SS_DISABLE the size may be uninitialised, and hold a stale pointer.
constexpr Arg signal_stack(Arg arg) {
  return arg.address_at(offsetof(stack_t, ss_sp))
      .junk_at(12, 4)
      .address_at(offsetof(stack_t, ss_size));
}

inline constexpr size_t kSignalValue = offsetof(siginfo_t, si_value);
constexpr Arg sent_info() {
  return in<siginfo_t>().junk_at(12, 4).address_at(kSignalValue).junk_at(32, 96);
}
constexpr Arg taken_info() {
  return out<siginfo_t>().address_at(kSignalValue).pid_at(offsetof(siginfo_t, si_pid));
}
constexpr Arg thread() { return pid().as(Role::Thread); }

inline constexpr const char* kRawSignalValue = "a pointer read from ssi_ptr is the leader's";

inline constexpr auto kSignals = std::to_array({
    call(NAMED(SYS_rt_sigaction), Signal,
         {signal_number(), action(in<KernelSigaction>()), action(out<KernelSigaction>()), size()})
        .with(ThreadState)
        .handled_as(Act::SetSignalAction),
    call(NAMED(SYS_rt_sigreturn), Signal).with(ThreadState).handled_as(Act::ReturnFromSignal),
    call(NAMED(SYS_rt_sigprocmask), Signal,
         {integer(), in<KernelSigset>(), out<KernelSigset>(), size()})
        .with(ThreadState)
        .with(Act::SetSignalMask)
        .everywhere(),
    call(NAMED(SYS_sigaltstack), Signal,
         {signal_stack(in<stack_t>()), signal_stack(out<stack_t>())})
        .with(ThreadState)
        .everywhere(),
    refuse(NAMED(SYS_restart_syscall), Signal, ENOSYS,
           "it would resume a call that nobody compares")
        .with(Act::RestartCall),

    call(NAMED(SYS_rt_sigpending), Signal, {out_bytes(1).filled(Fill::Whole), size()}, Never)
        .with(WithinProcess),
    call(NAMED(SYS_rt_sigsuspend), Signal, {wait_mask(), size()}, Always),
    call(NAMED(SYS_rt_sigtimedwait), Signal, {in<KernelSigset>(), taken_info(), duration(), size()},
         Always)
        .with(WithinProcess)
        .with(Act::TakeSignal),
    call(NAMED(SYS_signalfd), Signal, {fd(), in<KernelSigset>(), size()}, Never)
        .noting(kRawSignalValue),
    call(NAMED(SYS_signalfd4), Signal, {fd(), in<KernelSigset>(), size(), flags()}, Never)
        .noting(kRawSignalValue),

    call(NAMED(SYS_kill), Signal, {pid(), signal_number()}, Never)
        .with(Act::SendSignal)
        .with(ReachesGroups),
    call(NAMED(SYS_tkill), Signal, {thread(), signal_number()}, Never).with(Act::SendSignal),
    call(NAMED(SYS_tgkill), Signal, {pid(), thread(), signal_number()}, Never)
        .with(Act::SendSignal),
    call(NAMED(SYS_rt_sigqueueinfo), Signal, {pid(), signal_number(), sent_info()}, Never)
        .with(Act::SendSignal),
    call(NAMED(SYS_rt_tgsigqueueinfo), Signal, {pid(), thread(), signal_number(), sent_info()},
         Never)
        .with(Act::SendSignal),
    call(NAMED(SYS_pidfd_send_signal), Signal, {fd(), signal_number(), sent_info(), flags()}, Never)
        .with(Act::SendSignal),
});

}  // namespace tandem::broker::calls
