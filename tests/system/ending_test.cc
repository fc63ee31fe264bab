// A process can end at any instruction of its threads, and that is no divergence.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/harness/names.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

// Each is a race that few rounds meet. On a busy machine the fixture's threads get little CPU time.
void expect_passes(Tandem tandem, const std::string& ending, int milliseconds) {
  const Outcome run =
      tandem.time_limit(120s).run(fixture("end_mid_call", {ending, std::to_string(milliseconds)}));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "ok\n");
  EXPECT_THAT(run.err, testing::Not(testing::HasSubstr("divergence")));
}

Tandem under(const char* policy) {
  return Tandem{}.policy(policy).option("--rendezvous-timeout", "30s");
}

using SuddenEnd = testing::TestWithParam<std::string>;

TEST_P(SuddenEnd, RaisesNoAlarm) {
  expect_passes(Tandem::native(), GetParam(), 100);
  expect_passes(under("strict"), GetParam(), 300);
  expect_passes(under("guarded"), GetParam(), short_or_full(3000, 20000));
}

INSTANTIATE_TEST_SUITE_P(Process, SuddenEnd,
                         testing::Values("exit", "exit_while_spawning", "signal_while_sending",
                                         "signal_while_in_handlers", "two_signals",
                                         "kill_on_waking", "kill_on_writing", "kill_on_stopping"),
                         CaseName{});

// The exit can then take a follower's thread after the leader's has made its child.
TEST(SuddenEndOfParallelThreads, LeavesNoChildInTheLeaderAlone) {
  expect_passes(under("server").option("--threads", "parallel"), "exit_while_spawning",
                short_or_full(3000, 20000));
}

// Killed threads then stop once more, which ghumvee may take for their group-stop.
TEST(SuddenEndUnderFailover, CanFollowAStopAtOnce) {
  expect_passes(under("fast").option("--on-divergence", "failover"), "kill_on_stopping",
                short_or_full(3000, 20000));
}

Outcome leak_until_caught(const char* policy) {
  return under(policy).time_limit(120s).run(fixture("end_mid_call", {"kill_on_leaking", "60000"}));
}

TEST(SuddenEndAtALeak, LetsNoCheckedOutputLeave) {
  for (const char* policy : {"strict", "guarded"}) {
    const Outcome run = leak_until_caught(policy);
    EXPECT_EQ(run.status, kDiverged) << run;
    EXPECT_EQ(run.out, "") << policy;
  }
}

// A second address in the output would show that the kill had hidden the first.
TEST(SuddenEndAtALeak, HidesNoRelaxedOutputFromTheFollowers) {
  const Outcome run = leak_until_caught("fast");
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_LE(run.out.size(), sizeof(void*));
}

}  // namespace
}  // namespace tandem::test
