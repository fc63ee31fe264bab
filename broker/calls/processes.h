// The life of processes and threads, and how they are scheduled.
#pragma once

#include <linux/sched.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <ctime>

#include "broker/call_table.h"
#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Arg clone_arguments() {
  return in_bytes(1)
      .address_at(offsetof(clone_args, pidfd))
      .address_at(offsetof(clone_args, child_tid))
      .address_at(offsetof(clone_args, parent_tid))
      .address_at(offsetof(clone_args, stack))
      .address_at(offsetof(clone_args, tls))
      .address_at(offsetof(clone_args, set_tid));
}

constexpr Arg environment() { return string_list().as(Role::Environment); }

template <typename T>
constexpr Arg if_reaped() {
  return out<T>().filled(Fill::IfPositive);
}

// waitid writes a siginfo_t only as far as si_status.
using ChildInfo = Opaque<offsetof(siginfo_t, si_status) + sizeof(int)>;

constexpr Row waitid_row(Arg whom) {
  return call(NAMED(SYS_waitid), Process,
              {integer(), whom, out<ChildInfo>().pid_at(offsetof(siginfo_t, si_pid)),
               flags().as(Role::WaitOptions), out<rusage>()},
              Always)
      .with(Act::Reap);
}

inline constexpr Row kPersonality = call(NAMED(SYS_personality), Process, {flags()})
                                        .with(Setting)
                                        .with(Act::Personality)
                                        .everywhere();

inline constexpr const char* kReachesIntoOthers = "it reaches into another replica or into ghumvee";
inline constexpr const char* kOneNamespace =
    "only new network, IPC, UTS and mount namespaces are supported";
inline constexpr const char* kNoSegments = "segments lead to 32-bit code and move the GS base";

inline constexpr auto kProcesses = std::to_array({
    call(NAMED(SYS_clone), Process,
         {flags().as(Role::CloneFlags), address(), address(), address(), address()})
        .with(WithinProcess)
        .handled_as(Act::Clone),
    call(NAMED(SYS_clone3), Process, {clone_arguments(), size()})
        .with(WithinProcess)
        .handled_as(Act::Clone),
    call(NAMED(SYS_fork), Process).handled_as(Act::Clone),
    call(NAMED(SYS_vfork), Process).with(BorrowsMemory).handled_as(Act::Clone),
    call(NAMED(SYS_execve), Process, {path(), string_list(), environment()})
        .with(WithinProcess)
        .handled_as(Act::Exec),
    call(NAMED(SYS_execveat), Process, {fd(), path(), string_list(), environment(), flags()})
        .handled_as(Act::Exec),
    call(NAMED(SYS_exit), Process, {integer()}).handled_as(Act::ExitThread),
    call(NAMED(SYS_exit_group), Process, {integer()}).handled_as(Act::ExitProcess),
    call(NAMED(SYS_set_tid_address), Process, {address()})
        .with(ThreadState)
        .handled_as(Act::SetTidAddress),
    call(NAMED(SYS_set_robust_list), Process, {address(), size()})
        .with(ThreadState)
        .handled_as(Act::SetRobustList),
    refuse(NAMED(SYS_get_robust_list), Process, ENOSYS, kReachesIntoOthers),
    refuse(NAMED(SYS_rseq), Process, ENOSYS, "the kernel would tell each replica its own CPU")
        .with(WithinProcess)
        .with(Probe),

    call(NAMED(SYS_wait4), Process,
         {pid(), if_reaped<int>(), flags().as(Role::WaitOptions), if_reaped<rusage>()}, Always)
        .with(ReturnsPid)
        .with(Act::Reap),
    waitid_row(unused()).when(0, NAMED(P_ALL)),
    waitid_row(fd()).when(0, NAMED(P_PIDFD)),
    waitid_row(pid()),
    call(NAMED(SYS_pidfd_open), Process, {pid(), flags()}, Never),

    call(NAMED(SYS_getpid), Info, {}, Never).with(ReturnsPid).with(Act::GetPid),
    call(NAMED(SYS_gettid), Info, {}, Never).with(ReturnsPid).with(Act::GetTid),
    call(NAMED(SYS_getppid), Info, {}, Never).with(ReturnsPid).with(Act::GetParent),
    call(NAMED(SYS_getpgrp), Info, {}, Never).with(ReturnsPid).with(Act::GetGroup),
    call(NAMED(SYS_getpgid), Info, {pid()}, Never).with(ReturnsPid),
    call(NAMED(SYS_getsid), Info, {pid()}, Never).with(ReturnsPid),
    call(NAMED(SYS_setpgid), Process, {pid(), pid()}, Never).with(Act::SetGroup),
    call(NAMED(SYS_setsid), Process, {}, Never).with(ReturnsPid).with(Act::SetSession),
    call(NAMED(SYS_getrusage), Info, {integer(), out<rusage>()}, Never),

    call(NAMED(SYS_getcwd), Info, {out_bytes(1), size()}, Never).with(Act::GetFolder),
    call(NAMED(SYS_chdir), Process, {path()}).with(Act::ChangeFolder).everywhere(),
    call(NAMED(SYS_fchdir), Process, {fd()}).everywhere(),
    call(NAMED(SYS_chroot), Process, {path()}).with(Act::ChangeRoot).everywhere(),
    call(NAMED(SYS_umask), Process, {mode()}).everywhere(),
    kPersonality.when(0, ~0U, "get"),
    kPersonality.when(0, NAMED(READ_IMPLIES_EXEC), READ_IMPLIES_EXEC)
        .refused(EINVAL, "ghumvee must see which mappings are code"),
    otherwise("set", kPersonality),

    refuse(NAMED(SYS_ptrace), Process, EPERM, kReachesIntoOthers),
    refuse(NAMED(SYS_process_vm_readv), Process, ENOSYS, kReachesIntoOthers),
    refuse(NAMED(SYS_process_vm_writev), Process, ENOSYS, kReachesIntoOthers),
    refuse(NAMED(SYS_process_madvise), Process, ENOSYS, kReachesIntoOthers),
    refuse(NAMED(SYS_process_mrelease), Process, ENOSYS, kReachesIntoOthers),
    refuse(NAMED(SYS_pidfd_getfd), Process, ENOSYS, kReachesIntoOthers),
    refuse(NAMED(SYS_kcmp), Process, ENOSYS, kReachesIntoOthers),
    call(NAMED(SYS_unshare), Credentials, {value(Format::Hex)})
        .when(0, 0, "namespaces", ~kSeparableNamespaces)
        .with(Act::ConfineThread)
        .everywhere(),
    refuse(NAMED(SYS_unshare), Process, EPERM, kOneNamespace),
    refuse(NAMED(SYS_setns), Process, EPERM, kOneNamespace),
    refuse(NAMED(SYS_modify_ldt), Process, ENOSYS, kNoSegments),
    refuse(NAMED(SYS_set_thread_area), Process, ENOSYS, kNoSegments),
    refuse(NAMED(SYS_get_thread_area), Process, ENOSYS, kNoSegments),
});

inline constexpr uint32_t kIoprioWhoUser = 3;  // Its header is not valid C++.

inline constexpr auto kScheduling = std::to_array({
    call(NAMED(SYS_getcpu), Info, {out<unsigned>(), out<unsigned>()}, Never).with(InVdso),
    call(NAMED(SYS_sched_getaffinity), Info, {pid(), integer(), out_bytes(1)}, Never),
    call(NAMED(SYS_sched_setaffinity), Process, {pid(), integer(), in_bytes(1)}),
    call(NAMED(SYS_sched_getparam), Info, {pid(), out<int>()}, Never),
    call(NAMED(SYS_sched_setparam), Process, {pid(), in<int>()}, Never),
    call(NAMED(SYS_sched_getscheduler), Info, {pid()}, Never),
    call(NAMED(SYS_sched_setscheduler), Process, {pid(), integer(), in<int>()}, Never),
    call(NAMED(SYS_sched_getattr), Info,
         {pid(), out_bytes(2).filled(Fill::Whole), integer(), flags()}, Never),
    refuse(NAMED(SYS_sched_setattr), Process, ENOSYS, kUnknownSize),
    call(NAMED(SYS_sched_get_priority_max), Info, {integer()}, Never),
    call(NAMED(SYS_sched_get_priority_min), Info, {integer()}, Never),
    call(NAMED(SYS_sched_rr_get_interval), Info, {pid(), out<timespec>()}, Never),

    call(NAMED(SYS_getpriority), Info, {integer(), integer()}, Never).when(0, NAMED(PRIO_USER)),
    call(NAMED(SYS_getpriority), Info, {integer(), pid()}, Never),
    call(NAMED(SYS_setpriority), Process, {integer(), integer(), integer()}, Never)
        .when(0, NAMED(PRIO_USER)),
    call(NAMED(SYS_setpriority), Process, {integer(), pid(), integer()}, Never),
    call(NAMED(SYS_ioprio_get), Info, {integer(), integer()}, Never)
        .when(0, kIoprioWhoUser, "IOPRIO_WHO_USER"),
    call(NAMED(SYS_ioprio_get), Info, {integer(), pid()}, Never),
    call(NAMED(SYS_ioprio_set), Process, {integer(), integer(), flags()}, Never)
        .when(0, kIoprioWhoUser, "IOPRIO_WHO_USER"),
    call(NAMED(SYS_ioprio_set), Process, {integer(), pid(), flags()}, Never),
});

}  // namespace tandem::broker::calls
