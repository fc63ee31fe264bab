// Making, copying, setting up and closing descriptors.
#pragma once

#include <fcntl.h>
#include <linux/close_range.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Row close_range_row(Class call_class) {
  return call(NAMED(SYS_close_range), call_class, {integer(), integer(), flags()}, Never)
      .with(Act::CloseRange);
}

inline constexpr auto kDescriptors = std::to_array({
    // It waits if the socket has SO_LINGER.
    call(NAMED(SYS_close), Close, {fd()}, Rarely).with(Closes).carried_as(Carried::Close),
    close_range_row(Descriptor)
        .when(2, NAMED(CLOSE_RANGE_UNSHARE), CLOSE_RANGE_UNSHARE)
        .refused(EINVAL, "the threads of a process share one file map"),
    close_range_row(Control).when(2, NAMED(CLOSE_RANGE_CLOEXEC), CLOSE_RANGE_CLOEXEC),
    close_range_row(Descriptor).with(ClosesRange),

    call(NAMED(SYS_dup), Descriptor, {fd()}, Never).with(CopiesDescriptor),
    call(NAMED(SYS_dup2), Descriptor, {fd(), fd()}, Never).with(Replaces),
    call(NAMED(SYS_dup3), Descriptor, {fd(), fd(), descriptor_flags()}, Never).with(Replaces),
    call(NAMED(SYS_pipe), Descriptor, {out<int[2]>()}, Never)
        .with(WithinProcess)
        .with(Act::MakePipe),
    call(NAMED(SYS_pipe2), Descriptor, {out<int[2]>(), flags()}, Never)
        .with(WithinProcess)
        .with(Act::MakePipe),
    call(NAMED(SYS_eventfd), Descriptor, {integer()}, Never),
    call(NAMED(SYS_eventfd2), Descriptor, {integer(), flags()}, Never).with(WithinProcess),

    call(NAMED(SYS_inotify_init), Descriptor, {}, Never),
    call(NAMED(SYS_inotify_init1), Descriptor, {flags()}, Never),
    call(NAMED(SYS_inotify_add_watch), Control, {fd(), path(), flags()}),
    call(NAMED(SYS_inotify_rm_watch), Control, {fd(), integer()}),
    refuse(NAMED(SYS_fanotify_init), System, ENOSYS, "reading its events opens files unchecked"),
    refuse(NAMED(SYS_fanotify_mark), System, ENOSYS, "there is no fanotify_init"),

    call(NAMED(SYS_flock), Control, {fd(), flags()}, Always).with(Act::LockFile),
});

constexpr Row fcntl_row(uint32_t command, const char* name, Class call_class,
                        Arg argument = unused(), Blocks blocks = Never) {
  return call(NAMED(SYS_fcntl), call_class, {fd(), integer(), argument}, blocks)
      .with(Act::FileControl)
      .when(1, command, name);
}

// A lock on an open file description needs a zero l_pid; a process's lock ignores the field.
constexpr Arg file_lock(Arg lock) { return lock.junk_at(4, 4).junk_at(28, 4); }
constexpr Arg process_lock(Arg lock) {
  return file_lock(lock).junk_at(offsetof(struct flock, l_pid), 4).as(Role::Lock);
}

inline constexpr auto kFcntl = std::to_array({
    fcntl_row(NAMED(F_GETFL), Query),
    fcntl_row(NAMED(F_SETFL), Control, flags()).with(ChangesFlags),
    fcntl_row(NAMED(F_GETFD), Query),
    fcntl_row(NAMED(F_SETFD), Control, flags()),
    fcntl_row(NAMED(F_DUPFD), Descriptor, integer()).with(CopiesDescriptor),
    fcntl_row(NAMED(F_DUPFD_CLOEXEC), Descriptor, integer()).with(CopiesDescriptor),
    fcntl_row(1027, "F_DUPFD_QUERY", Query, fd()),
    fcntl_row(1028, "F_CREATED_QUERY", Query),

    fcntl_row(NAMED(F_GETLK), Query,
              process_lock(in_out<struct flock>()).pid_at(offsetof(struct flock, l_pid)), Rarely),
    fcntl_row(NAMED(F_SETLK), Control, process_lock(in<struct flock>()), Rarely),
    fcntl_row(NAMED(F_SETLKW), Control, process_lock(in<struct flock>()), Always),
    fcntl_row(NAMED(F_OFD_GETLK), Query, file_lock(in_out<struct flock>()), Rarely),
    fcntl_row(NAMED(F_OFD_SETLK), Control, file_lock(in<struct flock>()), Rarely),
    fcntl_row(NAMED(F_OFD_SETLKW), Control, file_lock(in<struct flock>()), Always),

    fcntl_row(NAMED(F_GETOWN), Query).with(ReturnsPid),
    fcntl_row(NAMED(F_SETOWN), Signal, pid()),
    fcntl_row(NAMED(F_GETOWN_EX), Query, out<f_owner_ex>().pid_at(offsetof(f_owner_ex, pid))),
    fcntl_row(NAMED(F_SETOWN_EX), Signal, in<f_owner_ex>().pid_at(offsetof(f_owner_ex, pid))),
    fcntl_row(NAMED(F_GETSIG), Query),
    fcntl_row(NAMED(F_SETSIG), Signal, signal_number()),
    fcntl_row(NAMED(F_GETLEASE), Query),
    fcntl_row(NAMED(F_SETLEASE), Signal, integer(), Rarely),
    fcntl_row(NAMED(F_NOTIFY), Signal, flags()),

    fcntl_row(NAMED(F_GETPIPE_SZ), Query),
    fcntl_row(NAMED(F_SETPIPE_SZ), Control, integer()),
    fcntl_row(NAMED(F_GET_SEALS), Query),
    fcntl_row(NAMED(F_ADD_SEALS), Control, flags(), Rarely),
    fcntl_row(NAMED(F_GET_RW_HINT), Query, out<uint64_t>()),
    fcntl_row(NAMED(F_SET_RW_HINT), Control, in<uint64_t>()),
    call(NAMED(SYS_fcntl), Control, {fd(), integer()})
        .with(Act::FileControl)
        .refused(EINVAL, kUnknownOperation),
});

}  // namespace tandem::broker::calls
