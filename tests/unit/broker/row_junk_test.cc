// Rows must mark as junk exactly what programs leave uninitialised. Too little is a false alarm,
// and too much changes the call.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/sem.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>
#include <string>

#include "broker/call_table.h"
#include "broker/capturer.h"

namespace tandem::broker {
namespace {

// `set` assigns the fields that the kernel reads.
template <typename Structure>
void expect_only_these_survive(const Arg& arg, void (*set)(Structure&)) {
  Structure dirty;
  Structure clean;
  std::memset(&dirty, 0xaa, sizeof dirty);
  std::memset(&clean, 0, sizeof clean);
  set(dirty);
  set(clean);
  ASSERT_EQ(arg.unit, sizeof dirty);
  canonicalise(arg, 1, std::as_writable_bytes(std::span(&dirty, 1)));
  EXPECT_EQ(std::string(reinterpret_cast<char*>(&dirty), sizeof dirty),
            std::string(reinterpret_cast<char*>(&clean), sizeof clean));
}

TEST(RowJunk, Lock) {
  expect_only_these_survive<struct flock>(find_row(SYS_fcntl, {0, F_SETLK}).args[2],
                                          [](auto& lock) {
                                            lock.l_type = lock.l_whence = -1;
                                            lock.l_start = lock.l_len = -1;
                                          });
}

TEST(RowJunk, SignalStack) {
  expect_only_these_survive<stack_t>(find_row(SYS_sigaltstack, {}).args[0], [](auto& stack) {
    stack.ss_sp = stdout;
    stack.ss_flags = -1;
    stack.ss_size = ~0UL;
  });
}

TEST(RowJunk, TimerNotification) {
  expect_only_these_survive<sigevent>(find_row(SYS_timer_create, {}).args[1], [](auto& event) {
    event.sigev_value.sival_ptr = stdout;
    event.sigev_signo = event.sigev_notify = event._sigev_un._tid = -1;
  });
}

TEST(RowJunk, QueuedSignal) {
  expect_only_these_survive<siginfo_t>(find_row(SYS_rt_sigqueueinfo, {}).args[2], [](auto& info) {
    info.si_signo = info.si_errno = info.si_code = info.si_pid = -1;
    info.si_uid = ~0U;
    info.si_ptr = stdout;
  });
}

TEST(RowJunk, InterfaceRequests) {
  expect_only_these_survive<ifreq>(find_row(SYS_ioctl, {0, SIOCGIFINDEX}).args[2],
                                   [](auto& request) { std::memcpy(request.ifr_name, "lo", 3); });
  expect_only_these_survive<ifreq>(find_row(SYS_ioctl, {0, SIOCGIFNAME}).args[2],
                                   [](auto& request) { request.ifr_ifindex = -1; });
}

TEST(RowJunk, SemaphoreOwner) {
  expect_only_these_survive<semid_ds>(find_row(SYS_semctl, {0, 0, IPC_SET}).args[3], [](auto& set) {
    set.sem_perm.uid = set.sem_perm.gid = set.sem_perm.mode = ~0U;
  });
}

}  // namespace
}  // namespace tandem::broker
