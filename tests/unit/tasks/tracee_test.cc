// An error in one twin is not put down to the death of another that is only busy.
#include "ghumvee/platform/tracee/tracee.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tandem::tracee {
namespace {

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

}  // namespace
}  // namespace tandem::tracee
