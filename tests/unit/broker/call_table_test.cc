#include "broker/call_table.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>

#include "broker/names.h"
#include "broker/token.h"

namespace tandem::broker {
namespace {

std::string name_at(uint64_t number) { return find_row(number, {}).name; }

TEST(CallTable, HasARowForEveryCallInTheKernelHeaders) {
  std::ifstream header("/usr/include/x86_64-linux-gnu/asm/unistd_64.h");
  int calls = 0;
  for (std::string line; std::getline(header, line);) {
    std::string directive;
    std::string macro;
    uint64_t number = 0;
    if (!(std::istringstream(line) >> directive >> macro >> number) || !macro.starts_with("__NR_"))
      continue;
    EXPECT_EQ("__NR_" + name_at(number), macro);
    ++calls;
  }
  EXPECT_GT(calls, 350);
}

TEST(CallTable, NamesCallsAsLibseccompDoes) {
  for (int number = 0; number < static_cast<int>(kReadTimestamp); ++number) {
    const std::unique_ptr<char, decltype(&free)> name(
        seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, number), free);
    if (name == nullptr || &find_row(number, {}) == &unknown_row()) continue;
    EXPECT_EQ(name_at(number), name.get());
  }
}

TEST(CallTable, RefusesNumbersThatItLacks) {
  constexpr uint64_t kX32Write = 0x40000001;
  for (const uint64_t number : {400UL, 999UL, uint64_t{kNumberLimit}, 100000UL, kX32Write, ~0UL}) {
    EXPECT_EQ(&find_row(number, {}), &unknown_row()) << number;
  }
  EXPECT_EQ(unknown_row().runs, Runs::Never);
  EXPECT_EQ(unknown_row().error, ENOSYS);
  EXPECT_EQ(index_of(unknown_row()), rows().size() - 1);
}

TEST(CallTable, NoRowHidesALaterOne) {
  for (const Row& row : rows()) {
    if (row.selectors[0].arg == kNoArg) continue;
    Arguments arguments{};
    arguments.fill(1U << 24U);  // No selector of another row wants this.
    for (const Selector& selector : row.selectors) {
      if (selector.arg != kNoArg) arguments[selector.arg] = selector.value;
    }
    EXPECT_EQ(&find_row(row.number, arguments), &row) << row.name << " " << row.operation;
  }
}

// The filter allows whatever matches the selectors of an in-process row, in any order.
TEST(CallTable, NoSensitiveOperationMatchesAHarmlessRow) {
  const auto overlap = [](const Row& left, const Row& right) {
    const Selector& ours = left.selectors[0];
    const Selector& theirs = right.selectors[0];
    return ours.arg == kNoArg || ours.arg != theirs.arg ||
           ((ours.value ^ theirs.value) & ours.mask & theirs.mask) == 0;
  };
  for (const Row& harmless : rows()) {
    if (is_sensitive(harmless.call_class) || harmless.runs == Runs::Never) continue;
    for (const Row& earlier : rows().first(index_of(harmless))) {
      if (earlier.number != harmless.number || !is_sensitive(earlier.call_class)) continue;
      EXPECT_FALSE(overlap(harmless, earlier)) << earlier.name << " " << earlier.operation;
    }
  }
}

TEST(CallTable, EveryRowThatCanRunInProcessHasRoomForTheToken) {
  for (const Row& row : rows()) {
    if (is_sensitive(row.call_class) || row.runs == Runs::Never) continue;
    EXPECT_NE(token_bits(row, ~0UL).mask, Arguments{}) << row.name << " " << row.operation;
  }
}

TEST(CallTable, AnOpenIsHarmlessOnlyIfItCannotCreateOrWrite) {
  const auto row_for = [](uint64_t flags) { return &find_row(SYS_openat, {0, 0, flags}); };
  for (const int flags : {O_RDONLY, O_DIRECTORY | O_CLOEXEC | O_NONBLOCK, O_PATH | O_NOFOLLOW}) {
    EXPECT_EQ(row_for(flags)->call_class, Class::Open);
    EXPECT_EQ(row_for(flags)->args[3].kind, Kind::None);
  }
  for (const int flags : {O_WRONLY, O_RDWR, O_ACCMODE, O_RDONLY | O_TRUNC}) {
    EXPECT_STREQ(row_for(flags)->operation, "write");
    EXPECT_EQ(row_for(flags)->call_class, Class::Filesystem);
    EXPECT_EQ(row_for(flags)->args[3].kind, Kind::None);
  }
  for (const int flags : {O_RDONLY | O_CREAT, O_WRONLY | O_CREAT | O_TRUNC, O_RDWR | O_TMPFILE}) {
    EXPECT_STREQ(row_for(flags)->operation, "create");
    EXPECT_EQ(row_for(flags)->call_class, Class::Filesystem);
    EXPECT_EQ(row_for(flags)->args[3].kind, Kind::Int);
  }
}

TEST(CallTable, SelectorsIgnoreWhatTheKernelIgnores) {
  constexpr uint64_t kJunk = 0xdeadbeefULL << 32U;
  EXPECT_STREQ(find_row(SYS_fcntl, {0, kJunk | F_GETFL}).operation, "F_GETFL");
  EXPECT_STREQ(find_row(SYS_ioctl, {0, kJunk | TIOCGPTN}).operation, "TIOCGPTN");
  EXPECT_STREQ(find_row(SYS_futex, {0, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME}).operation,
               "FUTEX_WAIT_BITSET");
}

TEST(CallTable, ASocketOptionIsPickedByLevelAndName) {
  EXPECT_EQ(find_row(SYS_setsockopt, {0, SOL_SOCKET, SO_ZEROCOPY}).error, ENOPROTOOPT);
  EXPECT_EQ(find_row(SYS_setsockopt, {0, SOL_IPV6, SO_ZEROCOPY}).runs, Runs::Leader);
  EXPECT_EQ(find_row(SYS_setsockopt, {0, SOL_SOCKET, SO_REUSEADDR}).runs, Runs::Leader);
}

TEST(CallTable, UnknownOperationsFailAsInAKernelWithoutThem) {
  EXPECT_EQ(find_row(SYS_ioctl, {0, 0x7777}).error, ENOTTY);
  EXPECT_EQ(find_row(SYS_fcntl, {0, 0x7777}).error, EINVAL);
  EXPECT_EQ(find_row(SYS_prctl, {0x7777}).error, EINVAL);
  EXPECT_EQ(find_row(SYS_madvise, {0, 0, 0x7777}).error, EINVAL);
  EXPECT_EQ(find_row(SYS_futex, {0, 0x77}).error, ENOSYS);
}

TEST(CallTable, ALimitThatOnlyTheLeaderCanReachBindsOnlyTheLeader) {
  constexpr uint64_t kLimit = 0x1000;
  EXPECT_EQ(find_row(SYS_prlimit64, {0, RLIMIT_NOFILE, kLimit}).runs, Runs::Leader);
  EXPECT_EQ(find_row(SYS_prlimit64, {0, RLIMIT_STACK, kLimit}).runs, Runs::Everywhere);
  EXPECT_EQ(find_row(SYS_prlimit64, {0, RLIMIT_STACK, 0}).runs, Runs::Leader);
}

TEST(CallTable, CallsThatChangeTheProcessAreSensitive) {
  for (const int number : {SYS_clone, SYS_clone3, SYS_execve, SYS_exit_group, SYS_kill,
                           SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_setuid, SYS_capset, SYS_chroot,
                           SYS_mmap, SYS_mprotect, SYS_brk, SYS_creat, SYS_openat2}) {
    EXPECT_TRUE(is_sensitive(find_row(number, {}).call_class)) << name_at(number);
  }
}

TEST(CallTable, CallsThatWouldLeaveTheMonitorAreRefused) {
  for (const int number : {SYS_io_uring_setup, SYS_io_setup, SYS_rseq, SYS_userfaultfd, SYS_ptrace,
                           SYS_process_vm_writev, SYS_pidfd_getfd, SYS_seccomp, SYS_pkey_alloc,
                           SYS_modify_ldt, SYS_vmsplice, SYS_restart_syscall}) {
    EXPECT_EQ(find_row(number, {}).runs, Runs::Never) << name_at(number);
  }
}

TEST(CallTable, CountsArgumentsUpToTheLastThatIsUsed) {
  EXPECT_EQ(find_row(SYS_getpid, {}).arg_count, 0);
  EXPECT_EQ(find_row(SYS_fcntl, {0, F_GETFL}).arg_count, 2);
  EXPECT_EQ(find_row(SYS_mmap, {0, 0, 0, MAP_ANONYMOUS}).arg_count, 6);
}

TEST(Names, FollowTheOrderOfTheirEnumerations) {
  EXPECT_EQ(name_of(Class::Time), "time");
  EXPECT_EQ(name_of(Class::Filesystem), "filesystem");
  EXPECT_EQ(name_of(Class::System), "system");
  EXPECT_EQ(name_of(Route::Confirm), "confirm");
  EXPECT_EQ(name_of(FdKind::Socket), "socket");
}

}  // namespace
}  // namespace tandem::broker
