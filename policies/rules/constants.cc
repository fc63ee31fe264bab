// The names that rules may write for numbers.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "broker/call_table.h"
#include "policies/rules/rule_reader.h"

namespace tandem::rules {
namespace {

#define NAME(constant) \
  { #constant, constant }

std::map<std::string_view, int64_t> all_constants() {
  // clang-format off
  std::map<std::string_view, int64_t> all{
      {"NULL", 0},
      NAME(AT_FDCWD), NAME(AT_EMPTY_PATH), NAME(AT_SYMLINK_NOFOLLOW), NAME(AT_REMOVEDIR),
      NAME(O_RDONLY), NAME(O_WRONLY), NAME(O_RDWR), NAME(O_CREAT), NAME(O_EXCL), NAME(O_NOCTTY),
      NAME(O_TRUNC), NAME(O_APPEND), NAME(O_NONBLOCK), NAME(O_DIRECTORY), NAME(O_NOFOLLOW),
      NAME(O_CLOEXEC), NAME(O_PATH), NAME(FD_CLOEXEC), NAME(F_OK), NAME(R_OK), NAME(W_OK),
      NAME(X_OK), NAME(SEEK_SET), NAME(SEEK_CUR), NAME(SEEK_END), NAME(PROT_NONE), NAME(PROT_READ),
      NAME(PROT_WRITE), NAME(PROT_EXEC), NAME(MAP_SHARED), NAME(MAP_PRIVATE), NAME(MAP_FIXED),
      NAME(MAP_ANONYMOUS), NAME(MAP_NORESERVE), NAME(MAP_STACK), NAME(CLONE_VM), NAME(CLONE_THREAD),
      NAME(CLONE_VFORK), NAME(CLOCK_REALTIME), NAME(CLOCK_MONOTONIC),
      NAME(CLOCK_PROCESS_CPUTIME_ID), NAME(CLOCK_THREAD_CPUTIME_ID), NAME(CLOCK_MONOTONIC_RAW),
      NAME(CLOCK_REALTIME_COARSE), NAME(CLOCK_MONOTONIC_COARSE), NAME(CLOCK_BOOTTIME),
      NAME(GRND_NONBLOCK), NAME(GRND_RANDOM), NAME(RLIMIT_AS), NAME(RLIMIT_CORE), NAME(RLIMIT_DATA),
      NAME(RLIMIT_STACK), NAME(SIG_BLOCK), NAME(SIG_UNBLOCK), NAME(SIG_SETMASK), NAME(SIGHUP),
      NAME(SIGINT), NAME(SIGQUIT), NAME(SIGILL), NAME(SIGTRAP), NAME(SIGABRT), NAME(SIGBUS),
      NAME(SIGFPE), NAME(SIGKILL), NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2), NAME(SIGPIPE),
      NAME(SIGALRM), NAME(SIGTERM), NAME(SIGCHLD), NAME(AF_UNIX), NAME(AF_INET), NAME(AF_INET6),
      NAME(SOCK_STREAM), NAME(SOCK_DGRAM), NAME(SOCK_NONBLOCK), NAME(SOCK_CLOEXEC),
      NAME(SOL_SOCKET), NAME(SO_REUSEADDR), NAME(SO_REUSEPORT), NAME(SO_KEEPALIVE), NAME(SO_SNDBUF),
      NAME(SO_RCVBUF), NAME(SO_ERROR), NAME(IPPROTO_TCP), NAME(TCP_NODELAY), NAME(TCP_CORK),
      NAME(MSG_MORE), NAME(MSG_NOSIGNAL), NAME(MSG_DONTWAIT), NAME(MSG_PEEK), NAME(SHUT_RD),
      NAME(SHUT_WR), NAME(SHUT_RDWR),
  };
  // clang-format on
  for (const broker::Row& row : broker::rows()) {
    const broker::Selector& last = row.selectors[row.selectors[1].arg == broker::kNoArg ? 0 : 1];
    if (*row.operation >= 'A' && *row.operation <= 'Z') all.emplace(row.operation, last.value);
  }
  return all;
}

#undef NAME

}  // namespace

const std::map<std::string_view, int64_t>& constants() {
  static const auto kConstants = all_constants();
  return kConstants;
}

}  // namespace tandem::rules
