// Asking about the machine, and administering it.
#pragma once

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

inline constexpr const char* kChangesMounts = "mounts would change what ghumvee sees too";
inline constexpr const char* kControlsKernel = "it gives control of the kernel or the hardware";
inline constexpr const char* kWatchesTasks = "it could watch IP-MON or another replica";

inline constexpr auto kMachine = std::to_array({
    call(NAMED(SYS_getrandom), Random, {out_bytes(1), size(), flags()}, Never).with(InVdso),
    call(kReplicate, "replicate", Random, {out_bytes(1), size()}, Never)
        .with(Act::Replicate)
        .noting("tandem_replicate of tandem.h"),
    call(NAMED(SYS_uname), Info, {out<utsname>()}, Never),
    call(NAMED(SYS_sysinfo), Info, {out<struct sysinfo>()}, Never),

    call(NAMED(SYS_sethostname), System, {in_bytes(1), integer()}),
    call(NAMED(SYS_setdomainname), System, {in_bytes(1), integer()}),
    call(NAMED(SYS_syslog), System, {integer(), out_bytes(2), integer()}, Always),
    call(NAMED(SYS_acct), System, {path()}),
    call(NAMED(SYS_swapon), System, {path(), flags()}),
    call(NAMED(SYS_swapoff), System, {path()}),
    call(NAMED(SYS_vhangup), System),
    refuse(NAMED(SYS_quotactl), System, ENOSYS, kUnknownSize),
    refuse(NAMED(SYS_quotactl_fd), System, ENOSYS, kUnknownSize),

    refuse(NAMED(SYS_mount), System, EPERM, kChangesMounts),
    refuse(NAMED(SYS_umount2), System, EPERM, kChangesMounts),
    refuse(NAMED(SYS_pivot_root), System, EPERM, kChangesMounts),
    refuse(NAMED(SYS_open_tree), System, ENOSYS, kChangesMounts),
    refuse(467, "open_tree_attr", System, ENOSYS, kChangesMounts),
    refuse(NAMED(SYS_move_mount), System, ENOSYS, kChangesMounts),
    refuse(NAMED(SYS_mount_setattr), System, ENOSYS, kChangesMounts),
    refuse(NAMED(SYS_fsopen), System, ENOSYS, kChangesMounts),
    refuse(NAMED(SYS_fsconfig), System, ENOSYS, kChangesMounts),
    refuse(NAMED(SYS_fsmount), System, ENOSYS, kChangesMounts),
    refuse(NAMED(SYS_fspick), System, ENOSYS, kChangesMounts),
    refuse(457, "statmount", Info, ENOSYS, "programs fall back to /proc/self/mountinfo"),
    refuse(458, "listmount", Info, ENOSYS, "programs fall back to /proc/self/mountinfo"),

    refuse(NAMED(SYS_reboot), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_kexec_load), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_kexec_file_load), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_init_module), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_finit_module), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_delete_module), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_iopl), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_ioperm), System, EPERM, kControlsKernel),
    refuse(NAMED(SYS_bpf), System, ENOSYS, kWatchesTasks),
    refuse(NAMED(SYS_perf_event_open), System, ENOSYS, kWatchesTasks),
    refuse(335, "uretprobe", System, ENOSYS, "only the kernel's own trampolines call it"),
    refuse(336, "uprobe", System, ENOSYS, "only the kernel's own trampolines call it"),

    refuse(NAMED(SYS__sysctl), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_sysfs), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_create_module), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_query_module), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_get_kernel_syms), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_lookup_dcookie), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_nfsservctl), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_getpmsg), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_putpmsg), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_afs_syscall), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_tuxcall), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_security), System, ENOSYS, kObsolete),
    refuse(NAMED(SYS_vserver), System, ENOSYS, kObsolete),
});

}  // namespace tandem::broker::calls
