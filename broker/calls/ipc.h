// System V semaphores, queues and shared memory, and POSIX message queues.
#pragma once

#include <fcntl.h>
#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <ctime>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Row semctl_row(uint32_t command, const char* name, Arg argument = unused()) {
  return call(NAMED(SYS_semctl), System, {integer(), integer(), integer(), argument})
      .when(2, command, name);
}

constexpr Row msgctl_row(uint32_t command, const char* name, Arg argument = unused()) {
  return call(NAMED(SYS_msgctl), System, {integer(), integer(), argument}).when(1, command, name);
}

constexpr Row shmctl_row(uint32_t command, const char* name, Arg argument = unused()) {
  return call(NAMED(SYS_shmctl), System, {integer(), integer(), argument}).when(1, command, name);
}

// Each of these reads a few fields of its structure: owner and mode, limits, or the flags.
constexpr Arg queue_owner() {
  return in<msqid_ds>().junk_at(0, 4).junk_at(12, 8).junk_at(24, 64).junk_at(96, 24);
}
constexpr Arg semaphore_owner() {
  return in<semid_ds>().junk_at(0, 4).junk_at(12, 8).junk_at(24, 80);
}
constexpr Arg segment_owner() {
  return in<shmid_ds>().junk_at(0, 4).junk_at(12, 8).junk_at(24, 88);
}
constexpr Arg queue_limits() { return in<mq_attr>().junk_at(0, 8).junk_at(24, 40); }
constexpr Arg queue_flags() { return in<mq_attr>().junk_at(8, 56); }

inline constexpr auto kIpc = std::to_array({
    call(NAMED(SYS_semget), System, {integer(Format::Hex), integer(), mode()}),
    call(NAMED(SYS_semop), System, {integer(), in<sembuf>(2), integer()}, Always),
    call(NAMED(SYS_semtimedop), System, {integer(), in<sembuf>(2), integer(), duration()}, Always),
    semctl_row(NAMED(GETVAL)),
    semctl_row(NAMED(SETVAL), integer()),
    semctl_row(NAMED(GETPID)),
    semctl_row(NAMED(GETNCNT)),
    semctl_row(NAMED(GETZCNT)),
    semctl_row(NAMED(IPC_STAT), out<semid_ds>()),
    semctl_row(NAMED(IPC_SET), semaphore_owner()),
    semctl_row(NAMED(IPC_RMID)),
    semctl_row(NAMED(GETALL)).refused(EINVAL, kUnknownSize),
    semctl_row(NAMED(SETALL)).refused(EINVAL, kUnknownSize),
    refuse(NAMED(SYS_semctl), System, EINVAL, kUnknownOperation),

    call(NAMED(SYS_shmget), System, {integer(Format::Hex), size(), mode()}).with(Act::MakeSegment),
    call(NAMED(SYS_shmat), Memory, {integer(), address(), flags()})
        .handled_as(Act::AttachSegment)
        .noting("only a segment that the program has made; each replica gets a copy"),
    call(NAMED(SYS_shmdt), Memory, {address()}).handled_as(Act::DetachSegment),
    shmctl_row(NAMED(IPC_STAT), out<shmid_ds>()).with(Act::StatSegment),
    shmctl_row(NAMED(IPC_SET), segment_owner()),
    shmctl_row(NAMED(IPC_RMID)),
    shmctl_row(NAMED(SHM_LOCK)),
    shmctl_row(NAMED(SHM_UNLOCK)),
    refuse(NAMED(SYS_shmctl), System, EINVAL, kUnknownOperation),

    call(NAMED(SYS_msgget), System, {integer(Format::Hex), mode()}),
    call(NAMED(SYS_msgsnd), System, {integer(), typed(in_bytes(2)), size(), flags()}, Always),
    call(NAMED(SYS_msgrcv), System, {integer(), typed(out_bytes(2)), size(), value(), flags()},
         Always),
    msgctl_row(NAMED(IPC_STAT), out<msqid_ds>()),
    msgctl_row(NAMED(IPC_SET), queue_owner()),
    msgctl_row(NAMED(IPC_RMID)),
    refuse(NAMED(SYS_msgctl), System, EINVAL, kUnknownOperation),

    call(NAMED(SYS_mq_open), Filesystem,
         {path(), integer(Format::OpenFlags), mode(), queue_limits()})
        .when(1, O_CREAT, "create", O_CREAT),
    call(NAMED(SYS_mq_open), Filesystem, {path(), integer(Format::OpenFlags)}),
    call(NAMED(SYS_mq_unlink), Filesystem, {path()}),
    call(NAMED(SYS_mq_timedsend), Write, {target(), in_bytes(2), size(), integer(), in<timespec>()},
         Always),
    call(NAMED(SYS_mq_timedreceive), Read,
         {fd(), out_bytes(2), size(), out<unsigned>(), in<timespec>()}, Always),
    call(NAMED(SYS_mq_getsetattr), Control, {fd(), queue_flags(), out<mq_attr>()}, Never)
        .with(ChangesFlags),
    refuse(NAMED(SYS_mq_notify), Signal, ENOSYS, kNestedPointers),
});

}  // namespace tandem::broker::calls
