// Moving bytes through descriptors.
#pragma once

#include <sys/types.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Arg moving_offset() { return in_out<off_t>(); }

inline constexpr const char* kAsynchronous = "the kernel would act for the program between calls";

// The fifth argument of the preadv family is the upper half of a 32-bit machine's offset.
inline constexpr auto kTransfer = std::to_array({
    call(NAMED(SYS_read), Read, {fd(), out_bytes(2), size()}, ByDescriptor),
    call(NAMED(SYS_pread64), Read, {fd(), out_bytes(2), size(), offset()}, ByDescriptor),
    call(NAMED(SYS_readv), Read, {fd(), out_vector(2), integer()}, ByDescriptor),
    call(NAMED(SYS_preadv), Read, {fd(), out_vector(2), integer(), offset()}, ByDescriptor),
    call(NAMED(SYS_preadv2), Read, {fd(), out_vector(2), integer(), offset(), unused(), flags()},
         ByDescriptor),

    call(NAMED(SYS_write), Write, {fd(), in_bytes(2), size()}, ByDescriptor)
        .carried_as(Carried::Write),
    call(NAMED(SYS_pwrite64), Write, {fd(), in_bytes(2), size(), offset()}, ByDescriptor)
        .carried_as(Carried::WriteAt),
    call(NAMED(SYS_writev), Write, {fd(), in_vector(2), integer()}, ByDescriptor)
        .carried_as(Carried::Write),
    call(NAMED(SYS_pwritev), Write, {fd(), in_vector(2), integer(), offset()}, ByDescriptor)
        .carried_as(Carried::WriteAt),
    call(NAMED(SYS_pwritev2), Write, {fd(), in_vector(2), integer(), offset(), unused(), flags()},
         ByDescriptor),

    call(NAMED(SYS_sendfile), Write, {fd(), fd(), moving_offset(), size()}, ByDescriptor)
        .carried_as(Carried::SendFile),
    call(NAMED(SYS_splice), Write, {fd(), moving_offset(), fd(), moving_offset(), size(), flags()},
         ByDescriptor)
        .writing_to(2),
    call(NAMED(SYS_tee), Write, {fd(), fd(), size(), flags()}, ByDescriptor).writing_to(1),
    call(NAMED(SYS_copy_file_range), Write,
         {fd(), moving_offset(), fd(), moving_offset(), size(), flags()})
        .writing_to(2),
    refuse(NAMED(SYS_vmsplice), Write, ENOSYS, "the pages could change after they were compared"),

    call(NAMED(SYS_fsync), Sync, {fd()}, Always),
    call(NAMED(SYS_fdatasync), Sync, {fd()}, Always),
    call(NAMED(SYS_sync_file_range), Sync, {fd(), offset(), size(), flags()}, Always),
    call(NAMED(SYS_syncfs), Sync, {fd()}, Always),
    call(NAMED(SYS_sync), Sync, {}, Always),

    call(NAMED(SYS_fadvise64), Advice, {fd(), offset(), size(), integer()}),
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
