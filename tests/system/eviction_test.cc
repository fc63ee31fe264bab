// One replica goes wrong on one request. It is evicted, and the request is answered.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/loopback.h"
#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr std::string_view kAnswer = "answer\r\n";

Tandem recovering(const std::string& mode, int replicas = 3) {
  return Tandem{}
      .option("--on-divergence", mode)
      .option("--rendezvous-timeout", "500ms")
      .replicas(replicas);
}

class Fragile {
 public:
  explicit Fragile(Tandem tandem)
      : server_(tandem.in(folder).start(fixture("fragile", {port_.text(), "1"}))) {
    server_.await_output("ready\n");
    for (const pid_t pid : server_.replicas())
      addresses_.push_back(start_of_executable(pid, "fragile"));
    connection_.emplace(port_);
  }

  std::string ask(std::string_view act, size_t replica = 0) const {
    return connection_->ask(fmt::format("{} {:x}\n", act, addresses_.at(replica)));
  }

  Outcome finish() {
    connection_.reset();
    return server_.finish();
  }

  Scratch folder;

 private:
  Port port_;
  Background server_;
  std::vector<uint64_t> addresses_;
  std::optional<Connection> connection_;
};

void expect_to_outlive(const Tandem& tandem, const std::string& act, size_t replica) {
  Fragile server(tandem);
  EXPECT_EQ(server.ask(act, replica), kAnswer);
  EXPECT_EQ(server.ask("nothing"), kAnswer);
  const Outcome run = server.finish();
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_FALSE(server.folder.has("stolen"));
  EXPECT_EQ(run.events("divergence").size(), 1U) << run;
  ASSERT_EQ(run.events("eviction").size(), 1U) << run;
  EXPECT_EQ(run.events("eviction")[0].at("replica").get<size_t>(), replica);
  EXPECT_EQ(run.events("failover").size(), replica == 0 ? 1U : 0U) << run;
}

using Minority = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(Minority, IsOutvotedWhicheverItIs) {
  const auto& [act, policy] = GetParam();
  for (size_t replica = 0; replica < 3; ++replica) {
    SCOPED_TRACE(replica);
    expect_to_outlive(recovering("vote").policy(policy), act, replica);
  }
}

INSTANTIATE_TEST_SUITE_P(Acts, Minority,
                         testing::Combine(testing::Values("leak", "create", "clock", "exit",
                                                          "crash", "abort", "hang"),
                                          testing::Values("guarded", "server")),
                         CaseName{});

using Casualty = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(Casualty, IsReplacedWhicheverItIs) {
  const auto& [act, policy] = GetParam();
  for (size_t replica = 0; replica < 2; ++replica) {
    SCOPED_TRACE(replica);
    expect_to_outlive(recovering("failover", 2).policy(policy), act, replica);
  }
}

INSTANTIATE_TEST_SUITE_P(Acts, Casualty,
                         testing::Combine(testing::Values("crash", "abort", "hang"),
                                          testing::Values("guarded", "server", "fast")),
                         CaseName{});

TEST(Vote, StopsWithoutAMajority) {
  for (const char* act : {"differ", "spare"}) {
    for (size_t replica = 0; replica < 2; ++replica) {
      SCOPED_TRACE(act);
      Fragile server(recovering("vote"));
      EXPECT_EQ(server.ask(act, replica), "");
      const Outcome run = server.finish();
      EXPECT_EQ(run.status, kDiverged) << run;
      EXPECT_TRUE(run.events("eviction").empty()) << run;
    }
  }
}

TEST(Vote, StopsWhenTheLastTwoDiffer) {
  Fragile server(recovering("vote"));
  EXPECT_EQ(server.ask("leak", 0), kAnswer);
  EXPECT_EQ(server.ask("leak", 1), "");
  EXPECT_EQ(server.finish().status, kDiverged);
}

TEST(Vote, OutvotesOneLeaderAfterAnother) {
  Fragile server(recovering("vote", 5));
  for (size_t leader = 0; leader < 3; ++leader) EXPECT_EQ(server.ask("leak", leader), kAnswer);
  const Outcome run = server.finish();
  ASSERT_EQ(run.events("failover").size(), 3U) << run;
  EXPECT_EQ(run.events("failover").back().at("leader").get<int>(), 3);
  EXPECT_THAT(run.err, HasSubstr("follower 4"));
}

TEST(Vote, IsRecordedWithoutTheCallsOfAnOutvotedLeader) {
  for (const std::string act : {"leak", "clock", "crash"}) {
    SCOPED_TRACE(act);
    const Recording recording;
    Fragile server(recovering("vote", 4).option("--record", recording.path()));
    EXPECT_EQ(server.ask(act, 0), kAnswer);
    EXPECT_EQ(server.ask(act, 2), kAnswer);
    EXPECT_EQ(server.finish().status, 0);
    EXPECT_EQ(count_of(R"("answer\r\n", 8) = 8)", recording.trace().out), 2);
    const Outcome again = recording.replay_with_events();
    EXPECT_EQ(again.status, 0) << again;
    EXPECT_EQ(again.events("divergence").size(), 2U) << again;
    EXPECT_THAT(again.err, testing::Not(HasSubstr("does not happen again")));
  }
}

TEST(Vote, StopsAndSaysSoIfTheLeadersRelaxedWriteHasRun) {
  Fragile server(recovering("vote").policy("fast"));
  const std::string reply = server.ask("leak", 0);
  const Outcome run = server.finish();
  if (reply == kAnswer) return;  // The followers were quicker than the leader's own call.
  EXPECT_EQ(reply, "stolen\r\n");
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_THAT(run.events("eviction").at(0).at("unchecked_calls").get<Command>(), Contains("write"));
  EXPECT_THAT(run.err, HasSubstr("had already run relaxed calls (write"));
}

TEST(Eviction, StopsBelowMinReplicas) {
  Fragile server(recovering("failover").option("--min-replicas", "2"));
  EXPECT_EQ(server.ask("crash", 2), kAnswer);
  EXPECT_EQ(server.ask("crash", 0), "");
  EXPECT_EQ(server.finish().status, kDiverged);
}

TEST(Eviction, LeavesTheOneSurvivorToAnswer) {
  Fragile server(recovering("failover"));
  EXPECT_EQ(server.ask("spare", 2), kAnswer);
  const Outcome run = server.finish();
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.events("eviction").size(), 2U) << run;
}

TEST(Eviction, IsNotForACrashOfAll) {
  for (const char* mode : {"vote", "failover"}) {
    const Outcome run = recovering(mode).run(fixture("fragile", {"crash"}));
    EXPECT_EQ(run.status, 128 + SIGSEGV) << run;
    EXPECT_EQ(run.err, "");
  }
}

TEST(Eviction, LeavesEvidence) {
  for (size_t replica = 0; replica < 2; ++replica) {
    const Scratch cores;
    Fragile server(recovering("failover", 2).option("--core-folder", cores.path()));
    EXPECT_EQ(server.ask("crash", replica), kAnswer);
    const Outcome run = server.finish();
    EXPECT_THAT(run.err, HasSubstr("crashed with SIGSEGV at 0x1000"));
    const nlohmann::json eviction = run.events("eviction").at(0);
    EXPECT_THAT(eviction.at("records").dump(), HasSubstr(R"("call":"accept")"));

    const std::string core = eviction.at("core");
    const Outcome gdb =
        Tandem::native().run({"gdb", "-nx", "-batch", "-ex", "bt", "-ex",
                              "maintenance info sections", fixture("fragile")[0], core});
    EXPECT_THAT(gdb.out, testing::ContainsRegex("#0 .* in (main|act_on|fall_over)")) << gdb;
    // The hidden zone.
    EXPECT_THAT(gdb.out,
                testing::Not(testing::ContainsRegex(" 0x(4[4-9a-f]|5[0-3])[0-9a-f]{10}->")));
  }
}

TEST(Eviction, NeedsAFolderForCores) {
  const Outcome run = recovering("vote").option("--core-folder", "missing").run({"true"});
  EXPECT_EQ(run.status, kOwnError);
  EXPECT_THAT(run.err, HasSubstr("missing"));
}

}  // namespace
}  // namespace tandem::test
