// What a row says about a call beyond its class and its arguments.
#pragma once

#include <cstdint>

namespace tandem::broker {

// What a call does, where some part of tandem must follow that. Calls that do the same in different
// forms, such as fork and clone3, share one. Most calls need none.
enum class Act : uint8_t {
  Other,

  Map,
  Unmap,
  Remap,
  Protect,
  SetHeapEnd,
  AdviseOnMemory,
  SyncMemory,
  LockAllMemory,
  UnlockAllMemory,
  MakeSegment,  // These four are for System V shared memory.
  AttachSegment,
  DetachSegment,
  StatSegment,

  Clone,
  Exec,
  ExitThread,
  ExitProcess,
  Reap,
  SetTidAddress,
  SetRobustList,
  Dumpable,
  GetPid,
  GetTid,
  GetParent,
  GetGroup,
  SetGroup,
  SetSession,
  GetFolder,
  ChangeFolder,
  ChangeRoot,
  SetLimit,
  Personality,
  AddFilter,
  ConfineThread,  // By namespaces or Landlock, which bind the caller and no other thread.

  SetSignalAction,
  SetSignalMask,
  ReturnFromSignal,
  SendSignal,
  TakeSignal,
  RestartCall,

  ReadClock,
  ReadTimeOfDay,
  ReadSeconds,
  SetAlarm,
  SetIntervalTimer,
  CreateTimer,
  SetTimer,
  DeleteTimer,

  AwaitWord,
  ChangeWord,  // FUTEX_WAKE_OP.
  TakeLock,    // These three are in broker/lock_word.h.
  TryLock,
  FreeLock,
  AwaitSignal,
  Sleep,
  Yield,

  OpenFile,
  Stat,
  StatExtended,
  StatFilesystem,
  Unlink,
  Rename,
  Link,
  MakeMemoryFile,
  TruncatePath,
  Allocate,
  CopyFile,
  LockFile,
  CloseRange,
  MakePipe,
  MakeSocketPair,
  Listen,
  FileControl,    // Its second argument is a command of fcntl.
  DeviceControl,  // Its second argument is a request of ioctl.
  EpollControl,

  // From here on, no kernel knows the call; see broker/call_table.h.
  ReadTimestamp,
  Spin,
  Order,
  Replicate,
};

// Properties that cut across classes and acts.
enum class Trait : uint16_t {
  ReturnsPid = 1U << 0U,
  ReachesGroups = 1U << 1U,     // Its pid may stand for a group, or for all processes.
  BorrowsMemory = 1U << 2U,     // Its child runs in the caller's memory, whatever the arguments.
  CopiesDescriptor = 1U << 3U,  // It returns a new number for its first argument.
  MovesOffset = 1U << 4U,       // It may move the file offset, though it is a lookup or has one.
  // The next two let ghumvee make the call itself, with its own rights, on a variant's private
  // files.
  WithinFile = 1U << 5U,   // It needs nothing of the caller but its first argument's file.
  WithinPaths = 1U << 6U,  // It changes only what its paths name, and makes no link.
  // The next three let a rule, or an observer, treat the call as one replica's own business.
  WithinProcess = 1U << 7U,  // It changes nothing outside the calling process.
  ThreadState = 1U << 8U,    // It is about the caller's signal handling or thread-local words.
  Setting = 1U << 9U,        // It reads or changes a setting of the process.

  InVdso = 1U << 10U,      // Natively it need not enter the kernel, so no seccomp filter is asked.
  Probe = 1U << 11U,       // Programs do well without it, so its refusal explains no failure.
  WantsZeros = 1U << 12U,  // It fails unless the unused ones of its first five arguments are 0.
};

}  // namespace tandem::broker
