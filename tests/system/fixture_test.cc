// The small programs of tests/fixtures/ behave under tandem as they do natively.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <set>

#include "tests/harness/names.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

constexpr int kSkipped = 77;

std::set<std::string> fixtures_in(const std::string& folder) {
  std::set<std::string> names;
  for (const auto& entry :
       std::filesystem::directory_iterator(source_file("tests/fixtures/" + folder))) {
    if (entry.path().extension() == ".c") names.insert(entry.path().stem());
  }
  return names;
}

void expect_passes(const Outcome& run) {
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "ok\n");
  EXPECT_EQ(run.err, "");
}

using Transparent = testing::TestWithParam<std::string>;

TEST_P(Transparent, AsNative) {
  const auto native = Tandem::native().run(fixture(GetParam()));
  if (native.status == kSkipped) GTEST_SKIP() << native.out;
  ASSERT_EQ(native.status, 0) << "the fixture fails without tandem: " << native;

  struct Setup {
    std::string policy;
    int replicas = 2;
    std::string mode = "stop";
    std::string heap = "same";
  };
  std::vector<Setup> setups{
      {"strict"}, {"socket-rw", 2, "failover"}, {"server"}, {"guarded", 2, "stop", "diverse"}};
  if (full_form()) {
    setups.insert(
        setups.end(),
        {{"guarded", 3, "vote"}, {"fast", 3}, {"fast", 1}, {"fast", 3, "vote", "diverse"}});
  }
  for (const auto& [policy, replicas, mode, heap] : setups) {
    SCOPED_TRACE(testing::Message()
                 << policy << ", " << replicas << " replicas, " << heap << " heap");
    auto tandem = Tandem{}.policy(policy).replicas(replicas).option("--on-divergence", mode);
    const auto run = tandem.option("--heap", heap).time_limit(30s).run(fixture(GetParam()));
    ASSERT_EQ(run.status, 0) << run;
    EXPECT_EQ(run.out, native.out);
    EXPECT_EQ(run.err, native.err);
  }
}

INSTANTIATE_TEST_SUITE_P(Fixture, Transparent, testing::ValuesIn(fixtures_in("transparent")),
                         CaseName{});

using Refused = testing::TestWithParam<std::string>;

TEST_P(Refused, ByDesign) {
  for (const char* policy : {"strict", "socket-rw", "fast"}) {
    SCOPED_TRACE(policy);
    const Outcome run = Tandem{}.policy(policy).run(fixture(GetParam()));
    if (run.status == kSkipped) GTEST_SKIP() << run.out;
    expect_passes(run);
  }
}

INSTANTIATE_TEST_SUITE_P(Fixture, Refused, testing::ValuesIn(fixtures_in("refused")), CaseName{});

TEST(Refusals, AreToldIfTheProgramThenFails) {
  const Outcome failed = Tandem{}.run({"unshare", "--user", "true"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err,
              testing::HasSubstr("unshare 0x10000000 failed with EPERM: only new network"));
  EXPECT_EQ(Tandem{}.run(shell("unshare --user true 2>/dev/null || :")).err, "");
  EXPECT_EQ(Tandem{}.run({"false"}).err, "");
}

// Without root, a monitor has fewer ways to reach its replicas.
using Unprivileged = testing::TestWithParam<std::string>;

TEST_P(Unprivileged, Passes) {
  expect_passes(Tandem{}.unprivileged().policy("socket-rw").run(fixture(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(Fixture, Unprivileged,
                         testing::Values("exec_state", "mapped_file", "not_dumpable",
                                         "pass_descriptor", "proc_self", "signal_restart", "spawn",
                                         "thread_races"),
                         CaseName{});

TEST(Threads, RacesRaiseNoAlarm) {
  const std::array policies{"guarded", "socket-rw"};
  for (int round = 0; round < short_or_full(12, 200); ++round) {
    const auto run = Tandem{}
                         .policy(policies.at(round % 2))
                         .replicas(2 + round / 2 % 2)
                         .run(fixture("thread_races"));
    ASSERT_EQ(run.status, 0) << "in round " << round << ": " << run;
  }
}

// Among so many, some follower is slow to run an munmap.
TEST(Threads, GetAnAddressOnlyOnceAllReplicasHaveFreedIt) {
  expect_passes(Tandem{}.replicas(6).time_limit(60s).run(fixture("thread_unmaps")));
}

}  // namespace
}  // namespace tandem::test
