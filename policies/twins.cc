#include "policies/twins.h"

#include <algorithm>

#include "policies/vocabulary.h"

namespace tandem::policies {
namespace {

using broker::Row;

// Each of `calls` can stand in for the others. So can each of `wider`, but not the other way round.
struct Family {
  Names calls;
  Names wider{};
  Names wider_for_paths{};
};

const std::vector<Family>& families() {
  static const std::vector<Family> kFamilies{
      {{"execve", "execveat"}},
      {{"open read-only", "openat read-only"},
       {"openat2"},
       {"open write", "openat write", "open create", "openat create"}},
      {{"open write", "openat write"}, {"openat2"}, {"open create", "openat create", "creat"}},
      {{"open create", "openat create", "creat"}, {"openat2"}},
      {{"fork", "vfork"}, {"clone", "clone3"}},
      {{"clone", "clone3"}, {"fork", "vfork"}},
      {{"mkdir", "mkdirat"}},
      {{"mknod", "mknodat"}},
      {{"link", "linkat"}},
      {{"symlink", "symlinkat"}},
      {{"rename", "renameat", "renameat2"}},
      {{"unlink", "unlinkat"}},
      {{"rmdir"}, {"unlinkat"}},
      {{"truncate", "ftruncate"}},
      {{"chmod", "fchmod", "fchmodat", "fchmodat2"}},
      {{"chown", "lchown", "fchown", "fchownat"}},
      {{"utime", "utimes", "futimesat", "utimensat"}},
      {{"setxattr", "lsetxattr", "fsetxattr"}},
      {{"removexattr", "lremovexattr", "fremovexattr"}},
      {{"getxattr", "lgetxattr", "fgetxattr"}},
      {{"stat", "lstat", "newfstatat", "statx"}},
      {{"access", "faccessat", "faccessat2"}},
      {{"readlink", "readlinkat"}},
      {{"getdents", "getdents64"}},
      {{"chdir", "fchdir"}},
      {{"read", "readv"}, {"preadv2"}},
      {{"pread64", "preadv", "preadv2"}},
      {{"write", "writev"}, {"pwritev2"}},
      {{"pwrite64", "pwritev", "pwritev2"}},
      {{"sendto", "sendmsg", "sendmmsg"}},
      {{"recvfrom", "recvmsg", "recvmmsg"}},
      {{"accept", "accept4"}},
      {{"dup2", "dup3"}},
      {{"pipe", "pipe2"}},
      {{"eventfd", "eventfd2"}},
      {{"signalfd", "signalfd4"}},
      {{"inotify_init", "inotify_init1"}},
      {{"epoll_create", "epoll_create1"}},
      {{"epoll_wait", "epoll_pwait", "epoll_pwait2"}},
      {{"poll", "ppoll"}},
      {{"select", "pselect6"}},
      {{"nanosleep", "clock_nanosleep"}},
      {{"wait4", "waitid"}},
      {{"kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal"}},
      {{"setuid", "setreuid", "setresuid"}},
      {{"setgid", "setregid", "setresgid"}},
      {{"setrlimit"}, {"prlimit64"}},
      {{"settimeofday", "clock_settime"}},
      {{"mlock", "mlock2"}},
  };
  return kFamilies;
}

}  // namespace

std::vector<Twin> twins_of(const Row& row) {
  std::vector<Twin> twins;
  const auto add = [&](const Names& titles, bool only_for_paths) {
    for (const std::string_view title : titles) {
      for (const Row* twin : rows_titled(title, {})) {
        if (twin->runs != broker::Runs::Never && twin != &row)
          twins.push_back({twin, only_for_paths});
      }
    }
  };
  for (const Family& family : families()) {
    if (!position_in(family.calls, row.name) && !position_in(family.calls, title_of(row))) continue;
    add(family.calls, false);
    add(family.wider, false);
    add(family.wider_for_paths, true);
  }
  return twins;
}

}  // namespace tandem::policies
