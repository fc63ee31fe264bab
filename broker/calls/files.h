// Opening files, and reading and changing what the file system holds about them.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/time.h>
#include <utime.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

// O_TMPFILE includes O_DIRECTORY, which alone creates nothing.
inline constexpr uint32_t kTmpfileBit = O_TMPFILE & ~O_DIRECTORY;
inline constexpr uint32_t kChangesFile = O_ACCMODE | O_CREAT | O_TRUNC | kTmpfileBit;

constexpr Arg open_flags() { return integer(Format::OpenFlags).as(Role::DescriptorFlags); }
constexpr Arg attribute_name() { return string(256); }

constexpr Arg file_times() { return in<timespec[2]>().as(Role::FileTimes); }

constexpr Row open_row(Class call_class, Arg permissions = unused()) {
  return call(NAMED(SYS_open), call_class, {path(), open_flags(), permissions}).with(Act::OpenFile);
}
constexpr Row openat_row(Class call_class, Arg permissions = unused()) {
  return call(NAMED(SYS_openat), call_class, {fd(), path(), open_flags(), permissions})
      .with(Act::OpenFile);
}

inline constexpr auto kOpens = std::to_array({
    open_row(Open).when(1, O_RDONLY, "read-only", kChangesFile),
    open_row(Filesystem, mode()).when(1, O_CREAT, "create", O_CREAT),
    open_row(Filesystem, mode()).when(1, kTmpfileBit, "create", kTmpfileBit),
    otherwise("write", open_row(Filesystem)),

    openat_row(Open).when(2, O_RDONLY, "read-only", kChangesFile),
    openat_row(Filesystem, mode()).when(2, O_CREAT, "create", O_CREAT),
    openat_row(Filesystem, mode()).when(2, kTmpfileBit, "create", kTmpfileBit),
    otherwise("write", openat_row(Filesystem)),

    call(NAMED(SYS_openat2), Filesystem, {fd(), path(), in_bytes(3), size()})
        .with(Act::OpenFile)
        .noting("sensitive even if read-only: the filter cannot see its flags"),
    call(NAMED(SYS_creat), Filesystem, {path(), mode()}).with(Act::OpenFile),
    call(NAMED(SYS_memfd_create), Filesystem, {string(256), flags()})
        .with(WithinProcess)
        .with(Act::MakeMemoryFile),
    refuse(NAMED(SYS_name_to_handle_at), Lookup, EOPNOTSUPP, kUnknownSize),
    refuse(NAMED(SYS_open_by_handle_at), Filesystem, EPERM, kUnknownSize),
});

inline constexpr auto kLookups = std::to_array({
    call(NAMED(SYS_lseek), Lookup, {fd(), offset(), integer()}).with(WithinFile).with(MovesOffset),
    call(NAMED(SYS_stat), Lookup, {path(), out<struct stat>()}).with(Act::Stat),
    call(NAMED(SYS_lstat), Lookup, {path(), out<struct stat>()}).with(Act::Stat),
    call(NAMED(SYS_fstat), Lookup, {fd(), out<struct stat>()}).with(WithinFile),
    call(NAMED(SYS_newfstatat), Lookup, {fd(), path(), out<struct stat>(), flags()})
        .with(Act::Stat),
    call(NAMED(SYS_statx), Lookup, {fd(), path(), flags(), flags(), out<struct statx>()})
        .with(Act::StatExtended),
    call(NAMED(SYS_statfs), Lookup, {path(), out<struct statfs>()}).with(Act::StatFilesystem),
    call(NAMED(SYS_fstatfs), Lookup, {fd(), out<struct statfs>()})
        .with(WithinFile)
        .with(Act::StatFilesystem),
    call(NAMED(SYS_access), Lookup, {path(), mode()}),
    call(NAMED(SYS_faccessat), Lookup, {fd(), path(), mode()}),
    call(NAMED(SYS_faccessat2), Lookup, {fd(), path(), mode(), flags()}),
    call(NAMED(SYS_readlink), Lookup, {path(), out_bytes(2), integer()}),
    call(NAMED(SYS_readlinkat), Lookup, {fd(), path(), out_bytes(3), integer()}),
    call(NAMED(SYS_getdents), Lookup, {fd(), out_bytes(2), integer()}).with(MovesOffset),
    call(NAMED(SYS_getdents64), Lookup, {fd(), out_bytes(2), integer()})
        .with(WithinFile)
        .with(MovesOffset),
    call(NAMED(SYS_getxattr), Lookup, {path(), attribute_name(), out_bytes(3), size()}),
    call(NAMED(SYS_lgetxattr), Lookup, {path(), attribute_name(), out_bytes(3), size()}),
    call(NAMED(SYS_fgetxattr), Lookup, {fd(), attribute_name(), out_bytes(3), size()}),
    call(NAMED(SYS_listxattr), Lookup, {path(), out_bytes(2), size()}),
    call(NAMED(SYS_llistxattr), Lookup, {path(), out_bytes(2), size()}),
    call(NAMED(SYS_flistxattr), Lookup, {fd(), out_bytes(2), size()}),
    // Not WithinFile: newer kernels also ask whether the caller owns the file or may write to it.
    call(451, "cachestat", Lookup, {fd(), in<uint64_t[2]>(), out<uint64_t[5]>(), flags()}),
    refuse(NAMED(SYS_ustat), Lookup, ENOSYS, kObsolete),
    refuse(464, "getxattrat", Lookup, ENOSYS, kHasOlderForm),
    refuse(465, "listxattrat", Lookup, ENOSYS, kHasOlderForm),
    refuse(468, "file_getattr", Lookup, ENOSYS, kHasOlderForm),
});

inline constexpr auto kFileChanges = std::to_array({
    call(NAMED(SYS_mkdir), Filesystem, {path(), mode()}).with(WithinPaths),
    call(NAMED(SYS_mkdirat), Filesystem, {fd(), path(), mode()}).with(WithinPaths),
    call(NAMED(SYS_mknod), Filesystem, {path(), mode(), integer(Format::Hex)}),
    call(NAMED(SYS_mknodat), Filesystem, {fd(), path(), mode(), integer(Format::Hex)}),
    call(NAMED(SYS_link), Filesystem, {path(), path()}).with(Act::Link),
    call(NAMED(SYS_linkat), Filesystem, {fd(), path(), fd(), path(), flags()}).with(Act::Link),
    call(NAMED(SYS_symlink), Filesystem, {path(), path()}),
    call(NAMED(SYS_symlinkat), Filesystem, {path(), fd(), path()}),
    call(NAMED(SYS_rename), Filesystem, {path(), path()}).with(WithinPaths).with(Act::Rename),
    call(NAMED(SYS_renameat), Filesystem, {fd(), path(), fd(), path()})
        .with(WithinPaths)
        .with(Act::Rename),
    call(NAMED(SYS_renameat2), Filesystem, {fd(), path(), fd(), path(), flags()})
        .with(WithinPaths)
        .with(Act::Rename),
    call(NAMED(SYS_rmdir), Filesystem, {path()}).with(WithinPaths),
    call(NAMED(SYS_unlink), Filesystem, {path()}).with(WithinPaths).with(Act::Unlink),
    call(NAMED(SYS_unlinkat), Filesystem, {fd(), path(), flags()})
        .with(WithinPaths)
        .with(Act::Unlink),

    call(NAMED(SYS_truncate), Filesystem, {path(), size()})
        .with(WithinPaths)
        .with(Act::TruncatePath),
    call(NAMED(SYS_ftruncate), Filesystem, {target(), size()}).with(WithinFile),
    call(NAMED(SYS_fallocate), Filesystem, {target(), flags(), offset(), size()})
        .with(WithinFile)
        .with(Act::Allocate),

    call(NAMED(SYS_chmod), Filesystem, {path(), mode()}),
    call(NAMED(SYS_fchmod), Filesystem, {fd(), mode()}),
    call(NAMED(SYS_fchmodat), Filesystem, {fd(), path(), mode()}),
    call(452, "fchmodat2", Filesystem, {fd(), path(), mode(), flags()}),
    call(NAMED(SYS_chown), Filesystem, {path(), integer(), integer()}),
    call(NAMED(SYS_lchown), Filesystem, {path(), integer(), integer()}),
    call(NAMED(SYS_fchown), Filesystem, {fd(), integer(), integer()}),
    call(NAMED(SYS_fchownat), Filesystem, {fd(), path(), integer(), integer(), flags()}),
    call(NAMED(SYS_utime), Filesystem, {path(), in<utimbuf>()}),
    call(NAMED(SYS_utimes), Filesystem, {path(), in<timeval[2]>()}),
    call(NAMED(SYS_futimesat), Filesystem, {fd(), path(), in<timeval[2]>()}),
    call(NAMED(SYS_utimensat), Filesystem, {fd(), path(), file_times(), flags()}).with(WithinPaths),

    call(NAMED(SYS_setxattr), Filesystem, {path(), attribute_name(), in_bytes(3), size(), flags()}),
    call(NAMED(SYS_lsetxattr), Filesystem,
         {path(), attribute_name(), in_bytes(3), size(), flags()}),
    call(NAMED(SYS_fsetxattr), Filesystem, {fd(), attribute_name(), in_bytes(3), size(), flags()}),
    call(NAMED(SYS_removexattr), Filesystem, {path(), attribute_name()}),
    call(NAMED(SYS_lremovexattr), Filesystem, {path(), attribute_name()}),
    call(NAMED(SYS_fremovexattr), Filesystem, {fd(), attribute_name()}),
    refuse(463, "setxattrat", Filesystem, ENOSYS, kHasOlderForm),
    refuse(466, "removexattrat", Filesystem, ENOSYS, kHasOlderForm),
    refuse(469, "file_setattr", Filesystem, ENOSYS, kHasOlderForm),
});

}  // namespace tandem::broker::calls
