// The operations of prctl and arch_prctl.
#pragma once

#include <asm/prctl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Row prctl_row(uint32_t option, const char* name, Class call_class, Arg second = unused(),
                        Arg third = unused(), Arg fourth = unused(), Arg fifth = unused()) {
  return call(NAMED(SYS_prctl), call_class, {integer(), second, third, fourth, fifth}, Never)
      .with(Setting)
      .when(0, option, name);
}

constexpr Row checked_row(uint32_t option, const char* name, Class call_class,
                          Arg second = unused(), Arg third = unused()) {
  return prctl_row(option, name, call_class, second, third).with(WantsZeros);
}

inline constexpr uint16_t kTaskNameBytes = 16;
inline constexpr const char* kEmulatedFilter =
    "emulated: ghumvee runs the filter on the program's calls";
inline constexpr const char* kOnlyFilters = "of seccomp's modes, only filters are supported";

// Numbers are value(): the kernel tests all 64 bits.
inline constexpr auto kPrctl = std::to_array({
    prctl_row(NAMED(PR_GET_NAME), Info, out<char[kTaskNameBytes]>()),
    prctl_row(NAMED(PR_SET_NAME), Process, string(kTaskNameBytes)).everywhere(),
    prctl_row(NAMED(PR_GET_DUMPABLE), Process).handled_as(Act::Dumpable),
    prctl_row(NAMED(PR_SET_DUMPABLE), Process, value())
        .handled_as(Act::Dumpable)
        .noting("emulated: ghumvee needs access to the replicas"),
    prctl_row(NAMED(PR_GET_PDEATHSIG), Info, out<int>()),
    prctl_row(NAMED(PR_SET_PDEATHSIG), Signal, value(Format::Signal)),
    prctl_row(NAMED(PR_GET_CHILD_SUBREAPER), Info, out<int>()),
    prctl_row(NAMED(PR_SET_CHILD_SUBREAPER), Process, value()).everywhere(),
    prctl_row(NAMED(PR_GET_TIMERSLACK), Info),
    prctl_row(NAMED(PR_SET_TIMERSLACK), Process, value()).everywhere(),
    checked_row(NAMED(PR_GET_THP_DISABLE), Info),
    checked_row(NAMED(PR_SET_THP_DISABLE), Memory, value(), value(Format::Hex)).everywhere(),
    prctl_row(NAMED(PR_SET_VMA), Memory, value(), range(3), size(), string(80)).everywhere(),
    checked_row(NAMED(PR_MCE_KILL_GET), Info),
    checked_row(NAMED(PR_MCE_KILL), Process, value(), value()).everywhere(),
    checked_row(NAMED(PR_GET_SPECULATION_CTRL), Info, value()),
    checked_row(NAMED(PR_SET_SPECULATION_CTRL), Process, value(), value()).everywhere(),
    prctl_row(NAMED(PR_GET_TIMING), Info),
    prctl_row(NAMED(PR_GET_TSC), Info, out<int>()),
    prctl_row(NAMED(PR_GET_SECCOMP), Info).noting("shows tandem's filter"),

    prctl_row(NAMED(PR_GET_KEEPCAPS), Info),
    prctl_row(NAMED(PR_SET_KEEPCAPS), Credentials, value()).everywhere(),
    prctl_row(NAMED(PR_GET_SECUREBITS), Info),
    prctl_row(NAMED(PR_SET_SECUREBITS), Credentials, value(Format::Hex)).everywhere(),
    checked_row(NAMED(PR_GET_NO_NEW_PRIVS), Info),
    checked_row(NAMED(PR_SET_NO_NEW_PRIVS), Credentials, value()).everywhere(),
    prctl_row(NAMED(PR_CAPBSET_READ), Info, value()),
    prctl_row(NAMED(PR_CAPBSET_DROP), Credentials, value()).everywhere(),
    checked_row(NAMED(PR_CAP_AMBIENT), Credentials, value(), value()).everywhere(),

    prctl_row(NAMED(PR_SET_SECCOMP), Process, value(), filter_program())
        .when(1, SECCOMP_MODE_FILTER, "PR_SET_SECCOMP")
        .handled_as(Act::AddFilter)
        .noting(kEmulatedFilter),
    prctl_row(NAMED(PR_SET_SECCOMP), Process).refused(EINVAL, kOnlyFilters),
    prctl_row(NAMED(PR_SET_SYSCALL_USER_DISPATCH), Process)
        .refused(EINVAL, "it diverts calls before the filter sees them"),
    prctl_row(NAMED(PR_SET_MM), Memory).refused(EPERM, "ghumvee owns the layout"),
    prctl_row(NAMED(PR_SET_TSC), Process).refused(EINVAL, "IP-MON reads the time stamp counter"),
    prctl_row(NAMED(PR_SET_PTRACER), Process).refused(EINVAL, "ghumvee is the only tracer"),
    call(NAMED(SYS_prctl), Process, {integer()}).with(Setting).refused(EINVAL, kUnknownOperation),
    call(NAMED(SYS_seccomp), Process, {integer(), flags().as(Role::FilterFlags), filter_program()})
        .when(0, NAMED(SECCOMP_SET_MODE_FILTER))
        .handled_as(Act::AddFilter)
        .noting(kEmulatedFilter),
    call(NAMED(SYS_seccomp), Process, {integer(), flags(), in<uint32_t>()}, Never)
        .when(0, NAMED(SECCOMP_GET_ACTION_AVAIL)),
    refuse(NAMED(SYS_seccomp), Process, EINVAL, kOnlyFilters).with(Probe),
});

constexpr Row arch_prctl_row(uint32_t code, const char* name, Arg argument = unused()) {
  return call(NAMED(SYS_arch_prctl), Process, {flags(), argument}, Never)
      .with(ThreadState)
      .when(0, code, name);
}

inline constexpr const char* kOwnsGs = "the GS base leads to IP-MON's gate";
inline constexpr const char* kOwnsCpuid = "ghumvee answers cpuid";

inline constexpr auto kArchPrctl = std::to_array({
    arch_prctl_row(NAMED(ARCH_SET_FS), address()).everywhere(),
    arch_prctl_row(NAMED(ARCH_GET_FS), out<uint64_t>().address_at(0)).everywhere(),
    arch_prctl_row(NAMED(ARCH_GET_XCOMP_SUPP), out<uint64_t>()),
    arch_prctl_row(NAMED(ARCH_GET_XCOMP_PERM), out<uint64_t>()),
    arch_prctl_row(NAMED(ARCH_SET_GS)).refused(EPERM, kOwnsGs),
    arch_prctl_row(NAMED(ARCH_GET_GS)).refused(EPERM, kOwnsGs),
    arch_prctl_row(NAMED(ARCH_SET_CPUID)).refused(ENODEV, kOwnsCpuid),
    arch_prctl_row(NAMED(ARCH_GET_CPUID)).refused(EINVAL, kOwnsCpuid),
    call(NAMED(SYS_arch_prctl), Process, {flags()})
        .with(ThreadState)
        .refused(EINVAL, kUnknownOperation),
});

}  // namespace tandem::broker::calls
