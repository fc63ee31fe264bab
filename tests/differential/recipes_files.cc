// Files, descriptors and terminals.
#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <csignal>

#include "tests/differential/recipe.h"

#define FIELD(type, name) std::pair(offsetof(type, name), sizeof(type::name))

namespace tandem::differential {
namespace {

// None leads out of the scene.
const Hint kPath =
    strings({"file", "file", "log", "folder", "inner", "link", "dangling", "secret", "new", "new",
             "folder/new", "file/new", "", std::string(300, 'n'), std::string(5000, 'n')});
const Hint kMode = only({0700, 0755, 01777});
const Hint kSize = only({0, 1, 20, 4096, 20'000, -1});
const Hint kOffset = usually({0, 3, 4096});
const Hint kFiles = usually({kFile, kFile, kReadOnly, kLog, kMemory, kFolder});
const Hint kOnlyFiles = drawn(kFiles.number);
const Hint kReadable =
    usually({kFile, kReadOnly, kPipeIn, kStream, kDatagrams, kTcp, kUdp, kEvent, kNotify, kZero});
const Hint kWritable =
    usually({kFile, kLog, kMemory, kPipeOut, kStream, kDatagrams, kTcp, kTcp, kUdp, kEvent, kNull});
const Hint kAtFlags = usually({0, 0, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH});
const Hint kUser = drawn([](Draft& draft) { return draft.dice.pick({-1, getuid(), 0}); });
const Hint kGroup = drawn([](Draft& draft) { return draft.dice.pick({-1, getgid(), 0}); });
const Hint kOwnProcess = fields<pid_t>(
    [](Draft& draft, pid_t& pid) { pid = static_cast<pid_t>(own_pid().number(draft)); });

std::vector<Recipe> transfers() {
  const Hint some_offset = one_of<off_t>({0, 3, 4096, -1});
  const Hint vector_flags = only({0, 0, RWF_APPEND, 1 << 20});
  const Hint pipe_flags = only({SPLICE_F_NONBLOCK, SPLICE_F_NONBLOCK | SPLICE_F_MORE, 1 << 20});
  const Hint sinks = usually({kFile, kPipeOut, kPipeOut, kStream, kTcp});
  return {
      {"read readv", {kReadable}},
      {"write writev", {kWritable}},
      {"pread64 preadv pwrite64 pwritev", {kFiles, kAny, kAny, kOffset}},
      {"preadv2", {kReadable, kAny, kAny, usually({-1, -1, 3}), kAny, vector_flags}},
      {"pwritev2", {kWritable, kAny, kAny, usually({-1, -1, 3}), kAny, vector_flags}},
      {"sendfile", {kWritable, kFiles, some_offset, kSize}},
      {"splice",
       {usually({kPipeIn, kPipeIn, kFile, kTcp}), some_offset, sinks, some_offset, kSize,
        pipe_flags}},
      {"tee", {usually({kPipeIn}), usually({kPipeOut}), kSize, pipe_flags}},
      {"copy_file_range", {kFiles, some_offset, kFiles, some_offset, kSize}},
      {"fsync fdatasync sync_file_range fadvise64 readahead lseek", {kFiles, kOffset}},
      {"lseek", {kAny, kAny, usually({SEEK_SET, SEEK_CUR, SEEK_END})}},
  };
}

// The padding of an entry comes back as zeros; see docs/compatibility.md.
Hint entries(size_t name_offset, size_t tail_bytes) {
  return kAny.tidied([=](const Written& output) {
    for (size_t at = 0; static_cast<int64_t>(at) < output.result;) {
      uint16_t length = 0;
      std::memcpy(&length, &output.bytes[at + offsetof(dirent64, d_reclen)], sizeof length);
      const size_t name_end = name_offset + std::strlen(&output.bytes[at + name_offset]) + 1;
      output.blur(at, sizeof(ino_t));
      output.forget(at + name_end, length - tail_bytes - name_end);
      at += length;
    }
    // The kernel leaves the start of an entry in which it has met the end of memory.
    if (output.result > 0 && output.bytes.size() < output.result + sizeof(dirent64))
      output.forget(output.result);
  });
}

std::vector<Recipe> lookups() {
  using Stat = struct stat;
  using Statx = struct statx;
  using Statfs = struct statfs;
  const Hint status = varying_at({FIELD(Stat, st_ino), FIELD(Stat, st_blocks), FIELD(Stat, st_atim),
                                  FIELD(Stat, st_mtim), FIELD(Stat, st_ctim)});
  const Hint extended = varying_at({FIELD(Statx, stx_ino),
                                    FIELD(Statx, stx_blocks),
                                    {offsetof(Statx, stx_atime), 4 * sizeof(statx_timestamp)}});
  const Hint disk =
      varying_at({FIELD(Statfs, f_bfree), FIELD(Statfs, f_bavail), FIELD(Statfs, f_ffree)});
  const Hint access = usually({F_OK, R_OK, W_OK, X_OK});
  const Hint attribute = strings({"user.a", "user.a", "user.b", "", std::string(300, 'n')});
  const Hint folder = usually({kFolder});
  return {
      {"stat lstat", {kPath, status}},
      {"fstat", {kAny, status}},
      {"newfstatat", {kAny, kPath, status, kAtFlags}},
      {"statx", {kAny, kPath, kAtFlags, usually({STATX_BASIC_STATS, STATX_ALL}), extended}},
      {"statfs", {kPath, disk}},
      {"fstatfs", {kAny, disk}},
      {"access", {kPath, access}},
      {"faccessat faccessat2", {kAny, kPath, access, kAtFlags}},
      {"readlink listxattr llistxattr", {kPath}},
      {"readlinkat", {kAny, kPath}},
      {"getdents", {folder, entries(offsetof(dirent64, d_type), 1)}},
      {"getdents64", {folder, entries(offsetof(dirent64, d_name), 0)}},
      {"getxattr lgetxattr setxattr lsetxattr removexattr lremovexattr", {kPath, attribute}},
      {"fgetxattr fsetxattr fremovexattr", {kFiles, attribute}},
      {"flistxattr", {kFiles}},
      {"cachestat", {kFiles, kAny, varying()}},
      // The scene's folder has another name each time.
      {"getcwd",
       {kAny.tidied([](const Written& path) { path.blur(0, std::max(path.result, 0L)); })}},
  };
}

std::vector<Recipe> changes() {
  const Hint open_flags =
      usually({O_RDONLY, O_WRONLY, O_RDWR | O_TRUNC, O_WRONLY | O_APPEND | O_CLOEXEC,
               O_RDWR | O_EXCL, O_RDWR | O_DIRECTORY});
  const Hint how =
      one_of<open_how>({{O_RDONLY, 0, 0}, {O_RDWR | O_CREAT, 0700, RESOLVE_BENEATH}, {0, 1, 0}});
  const Hint type = only({S_IFREG | 0700, S_IFSOCK | 0700, S_IFCHR | 0700, S_IFDIR});
  // With UTIME_OMIT the seconds are junk.
  const Hint times = fields<std::array<timespec, 2>>([](Draft& draft, auto& pair) {
    for (timespec& time : pair) {
      time.tv_nsec = draft.dice.pick({5, UTIME_OMIT, UTIME_NOW, -1});
      time.tv_sec = time.tv_nsec > 5 ? static_cast<time_t>(draft.arena.some_address()) : 1000;
    }
  });
  return {
      {"open", {kPath, open_flags, kMode}},
      {"openat", {kAny, kPath, open_flags, kMode}},
      {"openat2", {kAny, kPath, how}},
      {"creat mkdir chmod", {kPath, kMode}},
      {"mkdirat fchmodat fchmodat2", {kAny, kPath, kMode, kAtFlags}},
      {"fchmod", {kFiles, kMode}},
      {"umask", {only({0, 022, 077})}},
      {"memfd_create",
       {strings({"name", "", std::string(300, 'n')}),
        only({0, MFD_CLOEXEC, MFD_ALLOW_SEALING, 1 << 20})}},
      {"mknod", {kPath, type}},
      {"mknodat", {kAny, kPath, type}},
      {"link symlink rename", {kPath, kPath}},
      {"linkat renameat renameat2", {kAny, kPath, kAny, kPath}},
      {"symlinkat", {kPath, kAny, kPath}},
      {"rmdir unlink utime utimes chdir chroot execve", {kPath}},
      {"unlinkat", {kAny, kPath, usually({0, AT_REMOVEDIR})}},
      {"futimesat execveat", {kAny, kPath}},
      {"utimensat", {kAny, kPath, times, kAtFlags}},
      {"truncate", {kPath, kSize}},
      {"ftruncate", {kFiles, kSize}},
      {"fallocate",
       {kFiles, usually({0, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE}), kSize, kSize}},
      {"chown lchown", {kPath, kUser, kGroup}},
      {"fchown", {kFiles, kUser, kGroup}},
      {"fchownat", {kAny, kPath, kUser, kGroup, kAtFlags}},
      {"fchdir", {usually({kFolder})}},
      {"setuid setfsuid setreuid setresuid", {kUser, kUser, kUser}},
      {"setgid setfsgid setregid setresgid", {kGroup, kGroup, kGroup}},
  };
}

std::vector<Recipe> descriptors() {
  const Hint in_scene = only({kFile, kLog, kPipeOut, kStream, kUdp, kEvent, kClosed, -1});
  // An eventfd and its kin have one inode for the whole machine, where probes would meet.
  const Hint lockable = only(
      {kFile, kFile, kReadOnly, kLog, kMemory, kFolder, kPathOnly, kPipeIn, kTcp, kClosed, -1});
  const Hint lock = fields<struct flock>([](Draft& draft, auto& wanted) {
    wanted.l_type = static_cast<short>(draft.dice.pick({F_RDLCK, F_WRLCK, F_UNLCK, 9}));
    wanted.l_whence = SEEK_SET;
    wanted.l_start = draft.dice.pick({0, 5});
    wanted.l_len = draft.dice.pick({0, 3});
    if (draft.arguments[1] >= F_OFD_GETLK) wanted.l_pid = 0;
  });
  const Tidy holder = [](const Written& found) {
    if (!found.bytes.empty() && found.bytes[0] != F_UNLCK)
      found.forget(offsetof(struct flock, l_pid), sizeof(pid_t));
  };
  const Hint owner = fields<f_owner_ex>([](Draft& draft, f_owner_ex& wanted) {
    wanted = {F_OWNER_PID, static_cast<pid_t>(own_pid().number(draft))};
  });
  const Hint new_flags = usually({0, O_CLOEXEC, O_NONBLOCK});
  return {
      {"close_range",
       {only({kFile, kTcp, kEvent}), only({kLog, kUdp, kEpoll}), only({0, 0, 1 << 20})}},
      {"dup2 dup3", {kAny, in_scene, new_flags}},
      {"pipe2 eventfd2", {kAny, new_flags}},
      {"inotify_init1 epoll_create1", {new_flags}},
      {"inotify_add_watch",
       {usually({kNotify}), kPath, only({IN_ATTRIB, IN_CREATE | IN_DELETE, 0})}},
      {"inotify_rm_watch", {usually({kNotify})}},
      {"flock", {lockable, only({LOCK_SH | LOCK_NB, LOCK_EX | LOCK_NB, LOCK_UN, 0})}},
      {"F_SETFL", {kAny, kAny, only({O_NONBLOCK, O_NONBLOCK | O_APPEND, O_NONBLOCK | O_ASYNC})}},
      {"F_DUPFD F_DUPFD_CLOEXEC", {kAny, kAny, only({0, 3, -1, INT32_MAX})}},
      {"F_SETLK F_SETLKW F_OFD_SETLK F_OFD_SETLKW", {lockable, kAny, lock}},
      {"F_GETLK F_OFD_GETLK", {lockable, kAny, lock.tidied(holder)}},
      {"F_GETOWN",
       {},
       [](const Draft&, int64_t pid) -> int64_t { return pid == getpid() ? 1 : pid; }},
      {"F_GETOWN_EX", {kAny, kAny, varying_at({FIELD(f_owner_ex, pid)})}},
      {"F_SETOWN_EX", {kAny, kAny, owner}},
      {"F_SETSIG", {kAny, kAny, only({0, SIGIO, NSIG})}},
      {"F_SETLEASE", {usually({kMemory}), kAny, only({F_RDLCK, F_WRLCK, F_UNLCK, 9})}},
      {"F_NOTIFY", {usually({kFolder})}},
      {"F_GETPIPE_SZ F_SETPIPE_SZ",
       {usually({kPipeIn, kPipeOut}), kAny, only({4096, 1 << 17, -1})}},
      {"F_GET_SEALS F_ADD_SEALS",
       {usually({kMemory}), kAny, usually({F_SEAL_SHRINK, F_SEAL_WRITE})}},
      {"F_GET_RW_HINT F_SET_RW_HINT", {kFiles}},
  };
}

std::vector<Recipe> devices() {
  return {
      // A socket takes a request that it does not know for one about an interface.
      {"ioctl", {only({kMaster, kMaster, kTerminal, kTerminal, kFile, kClosed})}},
      {"FIONREAD", {only({kFile, kPipeIn, kStream, kTcp, kUdp, kEvent, kNotify})}},
      {"FIONBIO", {kWritable, kAny, one_of<int>({1, 1, 1, 2, 0})}},
      {"FIOCLEX FIONCLEX FIOASYNC", {usually({kPipeIn, kStream})}},
      // How much a peer has acknowledged depends on when one asks.
      {"TIOCOUTQ SIOCOUTQNSD", {only({kTerminal, kTcp}), kAny, varying(sizeof(int))}},
      {"TCXONC TCFLSH TCSBRK", {kAny, kAny, usually({0, 1})}},
      {"TIOCGPGRP TIOCGSID TIOCGDEV TIOCGPTN", {kAny, kAny, varying(sizeof(int))}},
      {"TIOCSPGRP", {kAny, kAny, kOwnProcess}},
      {"TIOCSIG", {kAny, kAny, only({SIGINT, 0})}},
      {"TIOCGPTPEER", {kAny, kAny, usually({O_RDWR, O_RDWR | O_CLOEXEC})}},
      {"FICLONE FICLONERANGE FIGETBSZ FS_IOC_GETFLAGS FS_IOC_FSSETXATTR", {kOnlyFiles}},
      {"FIOQSIZE FS_IOC_FSGETXATTR", {kOnlyFiles, kAny, varying(sizeof(int))}},
      {"FS_IOC_SETFLAGS",
       {kOnlyFiles, kAny, one_of<int>({FS_EXTENT_FL, FS_EXTENT_FL | FS_NODUMP_FL})}},
      {"RNDGETENTCNT", {only({kRandom, kFile})}},
      {"SIOCGPGRP FIOGETOWN", {usually({kStream, kTcp}), kAny, varying(sizeof(int))}},
      {"SIOCSPGRP FIOSETOWN", {usually({kStream, kTcp}), kAny, kOwnProcess}},
  };
}

}  // namespace

std::vector<Recipe> file_recipes() {
  std::vector<Recipe> all;
  for (const auto& topic : {transfers(), lookups(), changes(), descriptors(), devices()})
    all.insert(all.end(), topic.begin(), topic.end());
  return all;
}

}  // namespace tandem::differential
