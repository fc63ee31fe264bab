// Threads that wait for each other with neither a call nor `pause`.
#include <gmock/gmock.h>
#include <sched.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::Not;

using CountingLoop = testing::TestWithParam<std::string>;

// Its 400 hand-offs are within the time limit only if the loop has a yield point for good.
TEST_P(CountingLoop, YieldsAtTheSameCountInAllReplicas) {
  for (const char* way : {"register", "memory"}) {
    const Outcome run =
        Tandem{}.policy(GetParam()).replicas(3).time_limit(30s).run(fixture("bare_spin", {way}));
    EXPECT_EQ(run.status, 0) << way << run;
    EXPECT_THAT(run.event_lines, Not(HasSubstr("inexact-yield")));
  }
}

INSTANTIATE_TEST_SUITE_P(Presets, CountingLoop, testing::Values("strict", "guarded"), CaseName{});

TEST(Spinning, OnABlockOfADiverseHeapYieldsAtTheSameCount) {
  const Outcome run =
      Tandem{}.option("--heap", "diverse").time_limit(30s).run(fixture("bare_spin", {"register"}));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.event_lines, Not(HasSubstr("inexact-yield")));
}

// From then on, one of the two threads is in a yield whenever the other spins.
TEST(Spinning, GetsAYieldPointThoughAnEarlierLoopHasNone) {
  const Outcome run =
      Tandem{}.replicas(3).time_limit(30s).run(fixture("bare_spin", {"generated-at-first"}));
  EXPECT_EQ(run.status, 0) << run;
}

TEST(Spinning, YieldsWithAWarningWhereNoPlaceIsExact) {
  const Outcome run = Tandem{}.run(fixture("bare_spin", {"scramble"}));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.event_lines, HasSubstr("inexact-yield"));
}

TEST(Spinning, ThatWorksThroughMemoryIsAStallAndNoDivergence) {
  const Outcome run = Tandem{}.option("--stall-timeout", "1s").run(fixture("bare_spin", {"wide"}));
  EXPECT_EQ(run.status, kOwnError) << run;
  EXPECT_THAT(run.err, HasSubstr("stalled"));
  EXPECT_TRUE(run.events("divergence").empty()) << run;
}

TEST(Spinning, IsNotMistakenWhereThreadsComputeJobs) {
  const Outcome run = Tandem{}.replicas(3).run(fixture("computing_pool"));
  EXPECT_EQ(run.status, 0) << run;
}

// The process and its new children get only what its present children leave of one core. A rival
// from another session would not do, since the kernel first shares a core out between sessions.
void starve(pid_t pid, Duration duration) {
  const sched_param no_priority{};
  cpu_set_t core{};
  CPU_SET(sched_getcpu(), &core);
  ASSERT_EQ(sched_setaffinity(pid, sizeof core, &core), 0);
  for (const pid_t child : children_of(pid)) sched_setaffinity(child, sizeof core, &core);
  ASSERT_EQ(sched_setscheduler(pid, SCHED_IDLE, &no_priority), 0);
  std::this_thread::sleep_for(duration);
  ASSERT_EQ(sched_setscheduler(pid, SCHED_OTHER, &no_priority), 0);
  for (const pid_t child : children_of(pid)) sched_setscheduler(child, SCHED_OTHER, &no_priority);
}

// The shell is back from vfork and wants the turn, which its child has until all replicas are
// through the exec.
TEST(Spinning, IsNotMistakenWhereAFollowerIsSlowInAnExec) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a process its priority back";
  const Scratch directory;
  Tandem tandem;
  tandem.in(directory).option("--rendezvous-timeout", "30s").option("--stall-timeout", "50ms");
  Background run = tandem.start({"dash", "-c", R"(
      while :; do :; done &
      until [ -e enough ]; do /bin/echo spawned; done
      kill $! && echo ok)"});
  run.await_output("spawned");
  starve(run.replicas().at(1), 3s);
  directory.write("enough", "");
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::EndsWith("spawned\nok\n"));
}

TEST(Spinning, LookingForItLeavesNoTrapFlagBehind) {
  const Outcome run = Tandem{}.run(fixture("saved_flags"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "ok\n");
}

TEST(Spinning, AGoroutineCanBePreempted) {
  const Outcome run = Tandem{}.run(fixture("busy_goroutine"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "ok\n");
}

}  // namespace
}  // namespace tandem::test
