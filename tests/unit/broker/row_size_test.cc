// Asks the running kernel whether rows give the right sizes. A structure that ends at an unmapped
// page must work, and the same structure one byte further on must fault.
#include <asm/prctl.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <vector>

#include "broker/call_table.h"
#include "broker/window.h"

namespace tandem::broker {
namespace {

// Stands for the structure under test.
constexpr uint64_t kIt = 0x1717171717171717;

uint64_t at(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

class RowSize : public testing::Test {
 protected:
  void SetUp() override {
    void* pages =
        mmap(nullptr, 2 * kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(pages, MAP_FAILED);
    edge_ = static_cast<char*>(pages) + kPageBytes;
    ASSERT_EQ(mprotect(edge_, kPageBytes, PROT_NONE), 0);
  }

  void TearDown() override {
    munmap(edge_ - kPageBytes, 2 * kPageBytes);
    for (const int fd : fds_) close(fd);
  }

  uint64_t own(int fd) {
    EXPECT_GE(fd, 0);
    return fds_.emplace_back(fd);
  }

  // The structure holds `content`, and then zeros.
  void check(uint64_t number, const Arguments& arguments, std::string_view content = "") {
    const Row& row = find_row(number, arguments);
    const size_t position = std::ranges::find(arguments, kIt) - arguments.begin();
    const size_t size = row.args.at(position).unit;
    SCOPED_TRACE(testing::Message()
                 << row.name << " " << row.operation << ", argument " << position + 1);
    const auto faults_with = [&](size_t room) {
      std::memset(edge_ - room, 0, room);
      content.copy(edge_ - room, room);
      Arguments a = arguments;
      a[position] = at(edge_ - room);
      return syscall(static_cast<long>(number), a[0], a[1], a[2], a[3], a[4], a[5]) == -1 &&
             errno == EFAULT;
    };
    ASSERT_GT(size, 0);
    EXPECT_TRUE(faults_with(size - 1)) << "the row describes more than the kernel touches";
    EXPECT_FALSE(faults_with(size)) << "the kernel touches more than the row describes";
  }

 private:
  char* edge_ = nullptr;
  std::vector<int> fds_;
};

TEST_F(RowSize, Files) {
  const uint64_t file = own(memfd_create("row-size", 0));
  const uint64_t root = at("/");
  check(SYS_stat, {root, kIt});
  check(SYS_lstat, {root, kIt});
  check(SYS_fstat, {file, kIt});
  check(SYS_newfstatat, {file, root, kIt});
  check(SYS_statx, {file, root, 0, 0, kIt});
  check(SYS_statfs, {root, kIt});
  check(SYS_fstatfs, {file, kIt});
  check(SYS_utimensat, {file, 0, kIt});
  check(SYS_futimesat, {file, 0, kIt});
  check(SYS_sendfile, {file, file, kIt, 0});
  for (const uint64_t command :
       {F_GETLK, F_SETLK, F_OFD_GETLK, F_OFD_SETLK, F_GETOWN_EX, F_SETOWN_EX}) {
    check(SYS_fcntl, {file, command, kIt});
  }
}

TEST_F(RowSize, Terminals) {
  const uint64_t terminal = own(posix_openpt(O_RDWR | O_NOCTTY));
  for (const uint64_t request : std::initializer_list<uint64_t>{
           TCGETS, TCSETS, TCSETSW, TCSETSF, TCGETS2, TCSETS2, TIOCGWINSZ, TIOCSWINSZ, TIOCGPTN,
           TIOCSPTLCK, TIOCGPKT, TIOCPKT, TIOCGPGRP, TIOCGETD, TIOCOUTQ, FIONREAD, FIONBIO,
           FIOASYNC}) {
    check(SYS_ioctl, {terminal, request, kIt});
  }
}

TEST_F(RowSize, Interfaces) {
  const uint64_t socket_fd = own(socket(AF_INET, SOCK_DGRAM, 0));
  for (const uint64_t request :
       {SIOCGIFINDEX, SIOCGIFFLAGS, SIOCGIFADDR, SIOCGIFHWADDR, SIOCGIFMTU, SIOCGIFNAME}) {
    check(SYS_ioctl, {socket_fd, request, kIt}, "lo");
  }
}

TEST_F(RowSize, ClocksAndTimers) {
  const uint64_t timer = own(timerfd_create(CLOCK_MONOTONIC, 0));
  check(SYS_clock_gettime, {CLOCK_MONOTONIC, kIt});
  check(SYS_clock_getres, {CLOCK_MONOTONIC, kIt});
  check(SYS_gettimeofday, {kIt, 0});
  check(SYS_gettimeofday, {0, kIt});
  check(SYS_time, {kIt});
  check(SYS_times, {kIt});
  check(SYS_adjtimex, {kIt});
  check(SYS_getitimer, {ITIMER_VIRTUAL, kIt});
  check(SYS_setitimer, {ITIMER_VIRTUAL, kIt});
  check(SYS_timer_create, {CLOCK_MONOTONIC, kIt});
  check(SYS_timerfd_settime, {timer, 0, kIt});
  check(SYS_timerfd_gettime, {timer, kIt});
}

TEST_F(RowSize, Waits) {
  const uint64_t epoll = own(epoll_create1(0));
  const uint32_t word = 1;
  const timespec no_wait{};
  check(SYS_nanosleep, {kIt});
  check(SYS_clock_nanosleep, {CLOCK_MONOTONIC, 0, kIt});
  check(SYS_futex, {at(&word), FUTEX_WAIT, 0, kIt});
  check(SYS_select, {0, 0, 0, 0, kIt});
  check(SYS_pselect6, {0, 0, 0, 0, kIt});
  check(SYS_ppoll, {0, 0, kIt});
  check(SYS_ppoll, {0, 0, at(&no_wait), kIt, 8});
  check(SYS_epoll_ctl, {epoll, EPOLL_CTL_MOD, epoll, kIt});
  check(SYS_waitid, {P_ALL, 0, kIt, WEXITED | WNOHANG});
}

TEST_F(RowSize, Signals) {
  check(SYS_rt_sigaction, {SIGURG, kIt, 0, 8});
  check(SYS_rt_sigaction, {SIGURG, 0, kIt, 8});
  check(SYS_rt_sigprocmask, {SIG_BLOCK, kIt, 0, 8});
  check(SYS_rt_sigprocmask, {SIG_BLOCK, 0, kIt, 8});
  check(SYS_sigaltstack, {kIt, 0});
  check(SYS_sigaltstack, {0, kIt});
}

TEST_F(RowSize, Processes) {
  const __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  check(SYS_uname, {kIt});
  check(SYS_sysinfo, {kIt});
  check(SYS_getrusage, {RUSAGE_SELF, kIt});
  check(SYS_getrlimit, {RLIMIT_STACK, kIt});
  check(SYS_prlimit64, {0, RLIMIT_STACK, 0, kIt});
  check(SYS_getcpu, {kIt});
  check(SYS_sched_getparam, {0, kIt});
  check(SYS_sched_rr_get_interval, {0, kIt});
  check(SYS_capget, {at(&header), kIt});
  check(SYS_prctl, {PR_GET_NAME, kIt});
  check(SYS_prctl, {PR_GET_PDEATHSIG, kIt});
  check(SYS_prctl, {PR_GET_CHILD_SUBREAPER, kIt});
  check(SYS_arch_prctl, {ARCH_GET_FS, kIt});
}

TEST_F(RowSize, Semaphores) {
  const int id = semget(IPC_PRIVATE, 1, 0600);
  ASSERT_GE(id, 0);
  check(SYS_semctl, {static_cast<uint64_t>(id), 0, IPC_STAT, kIt});
  semctl(id, 0, IPC_RMID);
}

}  // namespace
}  // namespace tandem::broker
