#include "policies/presets.h"

#include <sstream>

#include "policies/show.h"
#include "tests/unit/policies/support.h"

namespace tandem::policies {
namespace {

using enum broker::Route;
using broker::Class;
using broker::Row;
using Fd = broker::FdKind;

// The ReMon paper's Table 1: the level at which each call is first relaxed.
struct Entry {
  size_t on_non_sockets;
  size_t on_sockets;
  const char* calls;
};
constexpr std::array kLevels{"strict",       "base",      "nonsocket-ro",
                             "nonsocket-rw", "socket-ro", "socket-rw"};
constexpr auto kTable1 = std::to_array<Entry>({
    {1, 1,
     "gettimeofday clock_gettime time getpid gettid getpgid getppid getgid getegid getuid geteuid "
     "getcwd getpriority getrusage times capget getitimer sysinfo uname sched_yield nanosleep"},
    {2, 2,
     "access faccessat lseek stat lstat fstat newfstatat getdents readlink readlinkat getxattr "
     "lgetxattr fgetxattr alarm setitimer timerfd_gettime madvise fadvise64 futex ioctl fcntl"},
    {2, 4, "read readv pread64 preadv select poll"},
    {3, 3, "sync syncfs fsync fdatasync timerfd_settime"},
    {3, 5, "write writev pwrite64 pwritev"},
    {4, 4, "epoll_wait recvfrom recvmsg recvmmsg getsockname getpeername getsockopt"},
    {5, 5, "sendto sendmsg sendmmsg sendfile epoll_ctl setsockopt shutdown"},
});

// Of a call with operations, the table relaxes some.
broker::Route fastest_route(const Policy& policy, const std::string& call, Fd kind) {
  broker::Route fastest = Deny;
  for (const Row& row : rows_of(call)) {
    fastest = std::min(fastest, policy.routes[index_of(row)].route(bit_of(kind)));
  }
  return fastest;
}

TEST(Presets, FollowTable1) {
  for (size_t level = 0; level < kLevels.size(); ++level) {
    const Policy policy = load(kLevels[level]);
    for (const Entry& entry : kTable1) {
      std::istringstream calls(entry.calls);
      for (std::string call; calls >> call;) {
        for (const Fd kind : {Fd::File, Fd::Pipe, Fd::Socket}) {
          const size_t first = kind == Fd::Socket ? entry.on_sockets : entry.on_non_sockets;
          EXPECT_EQ(fastest_route(policy, call, kind), level >= first ? Relaxed : Lockstep)
              << call << " under " << kLevels[level];
        }
      }
    }
  }
}

TEST(Presets, StrictRunsNothingInProcess) {
  for (const broker::RowRoutes& routes : load("strict").routes) {
    EXPECT_GE(std::ranges::min(routes.by_kind), Lockstep);
  }
}

TEST(Presets, GuardedIsSocketRoWithWritesLeftToTheCourier) {
  Policy expected = load("socket-ro");
  for (const Row& row : broker::rows()) {
    if (row.call_class != Class::Write || row.runs == broker::Runs::Never) continue;
    expected.routes[index_of(row)].by_kind.fill(Lockstep);
  }
  for (const Row& row : broker::rows()) {
    if (row.carried == broker::Carried::No || row.call_class > Class::Close) continue;
    auto& routes = expected.routes[index_of(row)].by_kind;
    routes.fill(can_defer(row) ? Deferred : broker::Route::Confirm);
    if (row.call_class == Class::Write) routes.at(static_cast<size_t>(Fd::Proc)) = Lockstep;
  }
  for (const Row& row : broker::rows()) {
    if (row.act == broker::Act::EpollControl && row.runs != broker::Runs::Never)
      expected.routes[index_of(row)].by_kind.fill(broker::Route::Relaxed);
  }
  EXPECT_TRUE(same(load("guarded"), expected));
}

TEST(Presets, ServerLetsNoByteLeaveUnchecked) {
  const Policy server = load("server");
  for (const Row& row : broker::rows()) {
    if (row.call_class != Class::Write && row.call_class != Class::Network) continue;
    EXPECT_NE(std::ranges::min(server.routes[index_of(row)].by_kind), Relaxed) << title_of(row);
  }
  for (const char* call : {"writev", "sendfile", "setsockopt other", "shutdown", "close"}) {
    EXPECT_EQ(route_of(server, call, Fd::Socket), Deferred) << call;
  }
  EXPECT_EQ(route_of(server, "write", Fd::File), Deferred);
  for (const char* call : {"accept4", "recvfrom", "openat read-only", "epoll_ctl EPOLL_CTL_ADD"}) {
    EXPECT_EQ(route_of(server, call, Fd::Socket), Relaxed) << call;
  }
}

TEST(Presets, FastAddsAcceptCloseAndReadOnlyOpens) {
  Policy expected = load("socket-rw");
  for (const char* call : {"accept", "accept4", "close", "open read-only", "openat read-only"}) {
    expected.routes[index_of(row_named(call))].by_kind.fill(Relaxed);
  }
  EXPECT_TRUE(same(load("fast"), expected));
}

TEST(Presets, ShowAsYamlThatLoadsToTheSameTable) {
  for (const Preset& preset : presets()) {
    const Definition definition = read_policy(std::string(preset.name));
    EXPECT_NE(definition.description, "");
    EXPECT_TRUE(same(from_text(show(definition)), compile(definition))) << preset.name;
  }
}

TEST(Presets, AreTheYamlFilesOfTheFolder) {
  size_t files = 0;
  for (const auto& file : std::filesystem::directory_iterator(TANDEM_SOURCE_DIR "/policies")) {
    if (file.path().extension() != ".yaml") continue;
    EXPECT_TRUE(same(load(file.path()), load(file.path().stem()))) << file;
    ++files;
  }
  EXPECT_EQ(files, presets().size());
}

}  // namespace
}  // namespace tandem::policies
