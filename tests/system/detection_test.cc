// A replica that behaves differently is stopped, before it has an effect if the policy says so.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct Culprit {
  std::string name;
  size_t replica = 0;
};

const std::vector<Culprit> kCulprits{{"leader", 0}, {"follower", 1}};

// Runs a fixture with an address that is valid in one replica.
Outcome provoke(const Tandem& tandem, const Culprit& culprit, const Command& arguments,
                const std::string& name = "misbehave") {
  auto run = tandem.start(fixture(name, arguments));
  run.await_output("ready\n");
  run.send(fmt::format("{:x}\n", start_of_executable(run.replicas().at(culprit.replica), name)));
  return run.finish();
}

void expect_divergence(const Outcome& run) {
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_THAT(run.err, StartsWith("tandem:"));
  EXPECT_EQ(run.events("divergence").size(), 1U) << run;
}

TEST(Detection, SeesASignalFrameThatBreaksInOneReplica) {
  for (const Culprit& culprit : kCulprits) {
    for (const char* part : {"stack", "return"}) {
      SCOPED_TRACE(culprit.name + ", " + part);
      expect_divergence(provoke(Tandem{}, culprit, {part}, "broken_frame"));
    }
  }
}

using Act = testing::TestWithParam<std::tuple<std::string, Culprit>>;

TEST_P(Act, IsStoppedBeforeItsEffect) {
  const auto& [act, culprit] = GetParam();
  for (const char* policy : {"strict", "guarded", "server"}) {
    SCOPED_TRACE(policy);
    const Scratch folder;
    folder.write("honest", "");
    const auto run = provoke(Tandem{}.policy(policy).in(folder), culprit, {act});
    expect_divergence(run);
    EXPECT_EQ(run.out, "ready\n");
    EXPECT_FALSE(folder.has("stolen"));
  }
}

// A relaxed write may get out. Files and programs stay in lockstep.
TEST_P(Act, IsNoticedOnTheFastPath) {
  const auto& [act, culprit] = GetParam();
  for (const char* policy : {"socket-rw", "fast"}) {
    SCOPED_TRACE(policy);
    const Scratch folder;
    folder.write("honest", "");
    expect_divergence(provoke(Tandem{}.policy(policy).in(folder), culprit, {act}));
    EXPECT_FALSE(folder.has("stolen"));
  }
}

const std::vector<std::string> kActs{"write",  "extra_write", "peek",  "create",
                                     "rename", "exec",        "crash", "exit"};

INSTANTIATE_TEST_SUITE_P(Detection, Act,
                         testing::Combine(testing::ValuesIn(kActs), testing::ValuesIn(kCulprits)),
                         CaseName{});

using Place = testing::TestWithParam<std::tuple<std::string, Culprit>>;

TEST_P(Place, IsWatchedToo) {
  const auto& [place, culprit] = GetParam();
  for (const char* act : {"write", "create", "crash"}) {
    SCOPED_TRACE(act);
    const Scratch folder;
    const auto run = provoke(Tandem{}.policy("guarded").in(folder), culprit, {act, place});
    expect_divergence(run);
    EXPECT_EQ(run.out, "ready\n");
    EXPECT_FALSE(folder.has("stolen"));
    expect_divergence(provoke(Tandem{}.policy("socket-rw"), culprit, {act, place}));
  }
}

const std::vector<std::string> kPlaces{"child", "thread", "exec"};

INSTANTIATE_TEST_SUITE_P(Detection, Place,
                         testing::Combine(testing::ValuesIn(kPlaces), testing::ValuesIn(kCulprits)),
                         CaseName{});

using Replica = testing::TestWithParam<std::tuple<Culprit, std::string>>;

TEST_P(Replica, ThatHangsIsADivergence) {
  const auto& [culprit, policy] = GetParam();
  const auto tandem =
      Tandem{}.policy(policy).option("--rendezvous-timeout", "500ms").time_limit(8s);
  expect_divergence(provoke(tandem, culprit, {"hang"}));
}

TEST_P(Replica, ThatIsKilledIsADivergence) {
  const auto& [culprit, policy] = GetParam();
  auto run = Tandem{}.policy(policy).time_limit(8s).start(fixture("await_signal"));
  run.await_output("ready\n");
  ASSERT_EQ(kill(run.replicas().at(culprit.replica), SIGKILL), 0);
  const auto outcome = run.finish();
  // A SIGKILL for the leader is one for the program, whose pid it has.
  if (culprit.replica == 0) {
    EXPECT_THAT(outcome.status, testing::AnyOf(kDiverged, 128 + SIGKILL)) << outcome;
  } else {
    expect_divergence(outcome);
  }
}

INSTANTIATE_TEST_SUITE_P(Detection, Replica,
                         testing::Combine(testing::ValuesIn(kCulprits),
                                          testing::Values(std::string("strict"),
                                                          std::string("socket-rw"))),
                         CaseName{});

// The default lets the leader make this call at once, but lets nothing leave after a wrong one.
TEST(Detection, SeesAChangedEpollCtlBeforeTheNextOutput) {
  for (const Culprit& culprit : kCulprits) {
    const Outcome run = Tandem{}
                            .option("--inject", fmt::format("flip:{}:epoll_ctl", culprit.replica))
                            .run(fixture("epoll_cookies"));
    expect_divergence(run);
    EXPECT_THAT(run.err, HasSubstr("epoll_ctl"));
    EXPECT_EQ(run.out, "");
  }
}

TEST(Detection, AnAddressThatIsValidNowhereRaisesNoAlarm) {
  const auto honest = Tandem{}.run(fixture("misbehave", {"write"}), "10\n");
  EXPECT_EQ(honest.status, 0) << honest;
  EXPECT_EQ(honest.out, "ready\nthe honest data\nok\n");
  const auto crashed = Tandem{}.run(fixture("misbehave", {"peek"}), "10\n");
  EXPECT_EQ(crashed.status, 128 + SIGSEGV) << crashed;
}

TEST(Detection, ASingleReplicaIsAtTheAttackersMercy) {
  const Scratch folder;
  const auto run = provoke(Tandem{}.replicas(1).in(folder), kCulprits.front(), {"exec"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_TRUE(folder.has("stolen"));
}

TEST(Detection, TheLastOfManyReplicasCounts) {
  expect_divergence(provoke(Tandem{}.replicas(8).policy("socket-rw"), {"last", 7}, {"write"}));
}

TEST(Detection, ALeakedPointerStaysInside) {
  const auto run = Tandem{}.policy("guarded").replicas(3).run(fixture("leak_pointer"));
  expect_divergence(run);
  EXPECT_EQ(run.out, "");
}

TEST(Detection, TheReportShowsTheCallItsArgumentsAndItsOrigin) {
  const auto run = provoke(Tandem{}.policy("guarded"), kCulprits.front(), {"write"});
  for (const char* part : {"write", "stolen", "honest", "misbehave"}) {
    EXPECT_THAT(run.err, HasSubstr(part));
  }
  const auto events = run.events("divergence");
  ASSERT_EQ(events.size(), 1U) << run;
  EXPECT_EQ(events.front().at("call").get<std::string>(), "write");
  EXPECT_TRUE(events.front().at("reason").is_string());
}

TEST(Detection, AnAuditReportsAndCarriesOn) {
  const auto run =
      provoke(Tandem{}.option("--on-divergence", "audit"), kCulprits.back(), {"write"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "ready\nthe honest data\nok\n");
  EXPECT_EQ(run.events("divergence").size(), 1U) << run;
}

}  // namespace
}  // namespace tandem::test
