// Moving bytes through descriptors.
#pragma once

#include <sys/types.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Arg source_offset() { return in_out<off_t>().as(Role::SourceOffset); }
constexpr Arg target_offset() { return in_out<off_t>().as(Role::Offset); }
constexpr Arg amount() { return size().as(Role::Amount); }

inline constexpr const char* kAsynchronous = "the kernel would act for the program between calls";

// The fifth argument of the preadv family is the upper half of a 32-bit machine's offset.
inline constexpr auto kTransfer = std::to_array({
    call(NAMED(SYS_read), Read, {fd(), out_bytes(2), size()}, ByDescriptor).with(WithinFile),
    call(NAMED(SYS_pread64), Read, {fd(), out_bytes(2), size(), offset()}, ByDescriptor)
        .with(WithinFile),
    call(NAMED(SYS_readv), Read, {fd(), out_vector(2), integer()}, ByDescriptor).with(WithinFile),
    call(NAMED(SYS_preadv), Read, {fd(), out_vector(2), integer(), offset()}, ByDescriptor)
        .with(WithinFile),
    call(NAMED(SYS_preadv2), Read, {fd(), out_vector(2), integer(), offset(), unused(), flags()},
         ByDescriptor)
        .with(WithinFile)
        .with(MovesOffset),

    call(NAMED(SYS_write), Write, {target(), in_bytes(2), size()}, ByDescriptor)
        .with(WithinFile)
        .carried_as(Carried::Write),
    call(NAMED(SYS_pwrite64), Write, {target(), in_bytes(2), size(), offset()}, ByDescriptor)
        .with(WithinFile)
        .carried_as(Carried::WriteAt),
    call(NAMED(SYS_writev), Write, {target(), in_vector(2), integer()}, ByDescriptor)
        .with(WithinFile)
        .carried_as(Carried::Write),
    call(NAMED(SYS_pwritev), Write, {target(), in_vector(2), integer(), offset()}, ByDescriptor)
        .with(WithinFile)
        .carried_as(Carried::WriteAt),
    call(NAMED(SYS_pwritev2), Write,
         {target(), in_vector(2), integer(), offset(), unused(), flags()}, ByDescriptor)
        .with(WithinFile),

    call(NAMED(SYS_sendfile), Write, {target(), source(), source_offset(), amount()}, ByDescriptor)
        .carried_as(Carried::SendFile),
    call(NAMED(SYS_splice), Write,
         {source(), source_offset(), target(), target_offset(), amount(),
          flags().as(Role::SpliceFlags)},
         ByDescriptor),
    call(NAMED(SYS_tee), Write, {source(), target(), size(), flags()}, ByDescriptor),
    call(NAMED(SYS_copy_file_range), Write,
         {source(), source_offset(), target(), target_offset(), amount(), flags()})
        .with(Act::CopyFile),
    refuse(NAMED(SYS_vmsplice), Write, ENOSYS, "the pages could change after they were compared"),

    call(NAMED(SYS_fsync), Sync, {fd()}, Always).with(WithinFile),
    call(NAMED(SYS_fdatasync), Sync, {fd()}, Always).with(WithinFile),
    call(NAMED(SYS_sync_file_range), Sync, {fd(), offset(), size(), flags()}, Always)
        .with(WithinFile),
    call(NAMED(SYS_syncfs), Sync, {fd()}, Always),
    call(NAMED(SYS_sync), Sync, {}, Always),

    call(NAMED(SYS_fadvise64), Advice, {fd(), offset(), size(), integer()}).with(WithinFile),
    call(NAMED(SYS_readahead), Advice, {fd(), offset(), size()}),

    refuse(NAMED(SYS_io_setup), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_destroy), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_submit), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_cancel), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_getevents), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_pgetevents), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_uring_setup), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_uring_enter), System, ENOSYS, kAsynchronous),
    refuse(NAMED(SYS_io_uring_register), System, ENOSYS, kAsynchronous),
});

}  // namespace tandem::broker::calls
