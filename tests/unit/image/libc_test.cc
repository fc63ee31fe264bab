// The system's own libc, with every site rewritten, under the running test.
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "ghumvee/platform/base/unique_fd.h"
#include "tests/unit/image/live_code.h"

namespace tandem::image {
namespace {

class Libc : public testing::Test {
 protected:
  Libc() {
    code.rewrite_inputs();
    for (const uint64_t site : code.possible_syscalls()) code.rewrite_syscall(site);
  }

  template <typename Call>
  bool passes_the_gate(uint32_t number, Call call) {
    const uint64_t before = code.gate.calls(number);
    call();
    return code.gate.calls(number) == before + 1;
  }

  void expect_hot_calls_to_pass_the_gate() {
    std::array<char, 8> data{};
    struct stat status {};
    const timespec past{};
    sem_t empty;
    sem_init(&empty, 0, 0);
    epoll_event event{};
    EXPECT_TRUE(passes_the_gate(SYS_read, [&] { return read(-1, data.data(), 1); }));
    EXPECT_TRUE(passes_the_gate(SYS_write, [&] { return write(-1, data.data(), 1); }));
    EXPECT_TRUE(passes_the_gate(SYS_writev, [] { return writev(-1, nullptr, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_pread64, [&] { return pread(-1, data.data(), 1, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_epoll_wait, [&] { return epoll_wait(-1, &event, 1, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_recvfrom, [&] { return recv(-1, data.data(), 1, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_recvmsg, [] { return recvmsg(-1, nullptr, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_sendto, [&] { return send(-1, data.data(), 1, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_sendmsg, [] { return sendmsg(-1, nullptr, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_accept4, [] { return accept4(-1, nullptr, nullptr, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_futex, [&] { return sem_timedwait(&empty, &past); }));
    EXPECT_TRUE(passes_the_gate(SYS_poll, [] { return poll(nullptr, 0, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_close, [] { return close(-1); }));
    EXPECT_TRUE(passes_the_gate(SYS_openat, [] { return open("", O_RDONLY); }));
    EXPECT_TRUE(passes_the_gate(SYS_openat, [] { return openat(-1, "", O_RDONLY); }));
    EXPECT_TRUE(passes_the_gate(SYS_newfstatat, [&] { return fstatat(-1, "", &status, 0); }));
    EXPECT_TRUE(passes_the_gate(SYS_gettid, [] { return syscall(SYS_gettid); }));
  }

  LiveCode code{address_of(gnu_get_libc_version)};
};

TEST_F(Libc, HotCallsPassTheGate) { expect_hot_calls_to_pass_the_gate(); }

// Once there has been a second thread, libc takes its cancellable paths.
class ThreadedLibc : public Libc {
 protected:
  static void SetUpTestSuite() {
    pthread_t thread{};
    ASSERT_EQ(pthread_create(
                  &thread, nullptr, [](void* none) { return none; }, nullptr),
              0);
    pthread_join(thread, nullptr);
  }
};

TEST_F(ThreadedLibc, HotCallsPassTheGate) { expect_hot_calls_to_pass_the_gate(); }

TEST_F(Libc, TempNamesComeFromGetrandom) {
  if (std::string_view(gnu_get_libc_version()) != "2.36") GTEST_SKIP() << "no address in the seed";
  std::string name = testing::TempDir() + "tandem-XXXXXX.txt";
  const UniqueFd file(mkostemps(name.data(), 4, O_CLOEXEC));
  EXPECT_GE(code.gate.calls(SYS_getrandom), 1);
  EXPECT_EQ(fcntl(file.get(), F_GETFD), FD_CLOEXEC);
  EXPECT_TRUE(name.ends_with(".txt"));
  EXPECT_EQ(unlink(name.c_str()), 0);

  EXPECT_EQ(mkstemp(name.data()), -1);
  EXPECT_EQ(errno, EINVAL);
}

}  // namespace
}  // namespace tandem::image
