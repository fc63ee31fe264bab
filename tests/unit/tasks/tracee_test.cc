#include "ghumvee/platform/tracee/tracee.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tandem::tracee {
namespace {

// An error in one twin is not put down to the death of another that is only busy.
TEST(Tracee, IsNotGoneWhileAnInjectedCallRuns) {
  Reaper reaper;
  const RealPid child = spawn([] { raise(SIGUSR1); });
  Tracee tracee(reaper, child);
  ASSERT_TRUE(tracee.wait());
  tracee.inject_at(tracee.registers().rip - kSyscallBytes);
  tracee.start_call(SYS_pause, {});
  EXPECT_FALSE(tracee.is_gone());

  kill(raw(child), SIGKILL);
  tracee.finish_call();
  EXPECT_TRUE(tracee.is_gone());
}

TEST(Tracee, IsPausedOnlyIfItHasBeenResumed) {
  Reaper reaper;
  const RealPid child = spawn([] { ::pause(); });
  Tracee tracee(reaper, child);
  EXPECT_TRUE(tracee.pause());
  EXPECT_FALSE(tracee.pause());
  tracee.resume();
  EXPECT_TRUE(tracee.pause());
  reaper.kill_and_reap(child);
}

}  // namespace
}  // namespace tandem::tracee
