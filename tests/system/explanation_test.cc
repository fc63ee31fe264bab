// What a report says about a divergence: what it is, who has caused it, and whether it is new.
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <set>

#include "tests/harness/attacks.h"
#include "tests/harness/procfs.h"
#include "tests/harness/redteam.h"

namespace tandem::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

json await_divergence(Background& run, size_t number) {
  run.await("a divergence", [&] { return run.so_far().events("divergence").size() > number; });
  return run.so_far().events("divergence").at(number);
}

class Assessments : public Redteam {
 protected:
  // The signatures of each scenario, under all policies.
  std::map<std::string, std::set<std::string>> expect(const std::string& assessment,
                                                      Command names) {
    const size_t count = names.size();
    names.insert(names.end(), {"-p", "strict", "-p", "guarded", "-p", "fast"});
    const Outcome run = redteam(names);
    EXPECT_EQ(run.status, 0) << run;
    std::map<std::string, std::set<std::string>> signatures;
    const json matrix = json::parse(folder.read("matrix.json"));
    for (const json& scenario : matrix.at("scenarios")) {
      for (const json& result : scenario.at("results")) {
        EXPECT_EQ(result.value("assessment", ""), assessment) << scenario.at("name") << result;
        signatures[scenario.at("name")].insert(result.value("signature", ""));
      }
    }
    EXPECT_EQ(signatures.size(), count);
    return signatures;
  }
};

TEST_F(Assessments, HijacksAreAttacksWithOneSignatureForEachFault) {
  const auto signatures = expect("attack", {"return-address",
                                            "return-address-create",
                                            "return-address-exec",
                                            "return-address-follower",
                                            "return-address-code-layout",
                                            "return-address-masked",
                                            "function-pointer",
                                            "partial-pointer",
                                            "data-pointer-write",
                                            "data-pointer-read",
                                            "use-after-free",
                                            "format-string-write",
                                            "code-layout-hijack",
                                            "masked-log-hijack",
                                            "own-pipe-hijack",
                                            "own-memory-hijack",
                                            "shared-file-hijack",
                                            "unchecked-file-hijack",
                                            "helper-hijack",
                                            "spin-hijack",
                                            "redis-hijack"});
  for (const auto& [name, seen] : signatures) {
    EXPECT_EQ(seen.size(), 1) << name;
    if (name.starts_with("return-address")) {
      EXPECT_EQ(seen, signatures.at("return-address")) << name;
    }
  }
  EXPECT_EQ(signatures.at("partial-pointer"), signatures.at("function-pointer"));
  std::set<std::set<std::string>> distinct;
  for (const char* name : {"return-address", "function-pointer", "data-pointer-write",
                           "data-pointer-read", "use-after-free", "format-string-write"})
    EXPECT_TRUE(distinct.insert(signatures.at(name)).second) << name;
}

TEST_F(Assessments, LeaksAreLeaks) {
  const auto signatures = expect(
      "address-leak", {"format-string-leak", "over-read-address", "code-layout-leak",
                       "masked-log-leak", "own-pipe-leak", "own-memory-leak", "shared-file-leak",
                       "unchecked-file-leak", "helper-leak", "spin-leak", "redis-address-leak"});
  for (const auto& [name, seen] : signatures) EXPECT_EQ(seen.size(), 1) << name;
  EXPECT_NE(signatures.at("format-string-leak"), signatures.at("over-read-address"));
}

TEST_F(Assessments, HeapErrorsAreHeapErrors) {
  expect("heap-error",
         {"heap-over-read", "heap-one-byte-over-read", "heap-under-read", "heap-overflow",
          "heap-use-after-free", "heap-uninitialised", "heap-double-free", "redis-heartbeat"});
}

TEST_F(Assessments, AttemptsOnTheMonitorAreAttacks) {
  expect("attack", {"call-without-token", "enter-at-request"});
}

TEST(Explanation, ARehearsalIsNotTakenForAnythingReal) {
  for (const char* fault : {"flip:1:write", "extra-call:0:write", "crash:1:write"}) {
    const Outcome run = Tandem{}.option("--inject", fault).run({"echo", "hello"});
    EXPECT_EQ(run.events("divergence").at(0).at("assessment"), "unknown") << run;
  }
}

TEST(Explanation, AFlippedByteShowsInWhicheverReplicaItStrikes) {
  for (const char* policy : {"strict", "guarded", "fast"}) {
    for (const char* fault : {"flip:0:write", "flip:1:write"}) {
      const Outcome run = Tandem{}.policy(policy).option("--inject", fault).run({"echo", "hello"});
      EXPECT_THAT(run.err, testing::AllOf(HasSubstr("\"hello"), HasSubstr("\"iello"))) << run;
    }
  }
}

TEST(Explanation, OutputThatFollowsTheLayoutIsLayoutDependence) {
  const Outcome run = Tandem{}.run({"perl", "-e", "print((0 + \\my $x) >> 34)"});
  EXPECT_EQ(run.events("divergence").at(0).at("assessment"), "layout-dependence") << run;
  EXPECT_THAT(run.err, HasSubstr("tandem fit"));
}

class ExplanationUnder : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, ExplanationUnder, testing::Values("strict", "guarded", "server", "fast"),
                         [](const auto& info) { return info.param; });

TEST_P(ExplanationUnder, AStoppedFollowerIsLateAndNoMismatch) {
  FaultyRedis redis(Tandem{}.policy(GetParam()).option("--rendezvous-timeout", "300ms"));
  kill(redis.run.replicas().back(), SIGSTOP);
  redis.port.ask("PING\r\n");
  const Outcome run = redis.run.finish();
  const json event = run.events("divergence").at(0);
  EXPECT_EQ(event.at("assessment"), "timeout") << run;
  EXPECT_FALSE(event.contains("difference")) << run;
  EXPECT_THAT(run.err, StartsWith("tandem: follower 1 is late, because a signal has stopped it"));
  EXPECT_THAT(run.err, Not(HasSubstr("argument")));
}

TEST_P(ExplanationUnder, AHungLeaderIsTheLateOne) {
  const Outcome run = Tandem{}
                          .policy(GetParam())
                          .option("--rendezvous-timeout", "200ms")
                          .option("--inject", "hang:0:write")
                          .run({"echo", "hello"});
  EXPECT_THAT(run.err, StartsWith("tandem: the leader is late"));
}

TEST_P(ExplanationUnder, TheLeadersBacktraceIsWhole) {
  constexpr off_t kFlagPage = 0x1000'0000;
  for (const char* way : {"call", "length"}) {
    Background run = Tandem{}.policy(GetParam()).start(fixture("part_ways", {way}));
    run.await_output("ready\n");
    const std::string path = fmt::format("/proc/{}/mem", run.replicas().back());
    ASSERT_EQ(pwrite(UniqueFd(open(path.c_str(), O_WRONLY)).get(), "x", 1, kFlagPage), 1);
    run.send("\n");
    const Outcome outcome = run.finish();
    const std::string frames =
        outcome.events("divergence").at(0)["replicas"][0]["backtrace"].dump();
    EXPECT_THAT(frames, testing::ContainsRegex("write.*emit.*second_caller.*main.*_start"))
        << outcome;
  }
}

// The short form takes 20 attacks, which is also enough for the signatures.
TEST_P(ExplanationUnder, TheAttackerIsTheFirstSuspectAmongBusyClients) {
  const size_t attacks = short_or_full(20, 200);
  FaultyRedis redis(Tandem{}
                        .policy(GetParam())
                        .option("--on-divergence", "contain")
                        .option("--restart-delay", "1ms")
                        .time_limit(600s));
  std::map<std::string, std::set<std::string>> signatures;
  size_t hits = 0;
  for (size_t attack = 0; attack < attacks; ++attack) {
    const Scratch logs;
    const Process load({built_file("bin/request_load"), "redis", redis.port.text(), "50", "60"},
                       logs.path(), logs);
    redis.run.await("the load", [&] {
      return redis.port.ask("INFO clients\r\n", "\r\n\r\n").find("connected_clients:5") !=
                 std::string::npos &&
             !redis.port.ask("DBSIZE\r\n").starts_with(":0");
    });
    const Connection attacker(redis.port);
    attacker.tell(attack % 2 == 0 ? redis.hijack() : std::string(FaultyRedis::kLeak));
    const json event = await_divergence(redis.run, attack);
    hits += event.at("suspects").at(0).at("peer") == attacker.name() ? 1 : 0;
    signatures[event.at("assessment")].insert(event.at("signature").get<std::string>());
    EXPECT_EQ(event.at("count"), attack / 2 + 1);
    redis.await_service();
  }
  RecordProperty("hits", static_cast<int>(hits));
  EXPECT_GE(hits * 100, attacks * 95);
  EXPECT_THAT(signatures, testing::ElementsAre(testing::Pair("address-leak", testing::SizeIs(1)),
                                               testing::Pair("attack", testing::SizeIs(1))));
  redis.run.signal(SIGTERM);
}

TEST(Explanation, AHijackNamesItsGoalAndItsSender) {
  FaultyRedis redis{Tandem{}};
  const Connection attacker(redis.port);
  attacker.tell(redis.hijack());
  const Outcome run = redis.run.finish();
  EXPECT_THAT(run.err, StartsWith("tandem: follower 1 jumped to an address that is "
                                  "`send_private_key` in the leader; these bytes came from " +
                                  attacker.name() + ", at offset 52 of its last input; treat"));
  const json suspect = run.events("divergence").at(0).at("suspects").at(0);
  EXPECT_THAT(suspect.at("bytes").get<std::string>(), StartsWith("*2\\r\\n$5\\r\\nGREET"));
  EXPECT_EQ(suspect.at("certain"), true);
}

TEST(Explanation, WithoutPayloadsSuspectsHaveNoBytes) {
  FaultyRedis redis(Tandem{}.option("--payloads", "off"));
  const Connection attacker(redis.port);
  attacker.tell(FaultyRedis::kLeak);
  const Outcome run = redis.run.finish();
  EXPECT_EQ(run.events("divergence").at(0).at("suspects").at(0).at("peer"), attacker.name());
  EXPECT_THAT(run.event_lines + run.err, Not(testing::ContainsRegex("tostring|PING|table")));
}

TEST(Explanation, TwoLeaksThroughOneWriteHaveTwoSignatures) {
  FaultyRedis redis(Tandem{}.option("--on-divergence", "contain"));
  redis.port.ask(FaultyRedis::kLeak);
  const json first = await_divergence(redis.run, 0);
  redis.await_service();
  redis.port.ask("DESCRIBE\r\n");
  EXPECT_NE(await_divergence(redis.run, 1).at("signature"), first.at("signature"));
  redis.run.signal(SIGTERM);
}

TEST(Explanation, AStopLeavesCoreFilesOncePerSignature) {
  const Scratch cores;
  const Outcome run = Tandem{}
                          .option("--core-folder", cores.path())
                          .option("--restart", "on")
                          .option("--restart-delay", "1ms")
                          .option("--restart-limit", "2")
                          .run(fixture("leak_pointer"));
  ASSERT_EQ(run.events("divergence").size(), 3) << run;
  const json replicas = run.events("divergence").front().at("replicas");
  for (const json& replica : replicas) {
    const Outcome debugger = Tandem::native().run(
        {"gdb", "-batch", "-ex", "bt", fixture("leak_pointer").front(), replica.at("core")});
    EXPECT_THAT(debugger.out, HasSubstr(" in _start ")) << debugger;
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(cores.path()), {}), 2);
}

TEST(Hook, GetsTheEventAndNoShell) {
  const Scratch folder;
  const Outcome run = Tandem{}
                          .in(folder)
                          .option("--hook", "dd status=none of=$HOME;x")
                          .run(fixture("leak_pointer"));
  EXPECT_EQ(run.status, kDiverged);
  EXPECT_EQ(json::parse(folder.read("$HOME;x")), run.events("divergence").at(0));
}

TEST(Hook, IsKilledAtItsTimeLimitAndHoldsUpNoRestart) {
  const Outcome run = Tandem{}
                          .option("--hook", "sh -c 'sleep 600 & sleep 600'")
                          .option("--hook-timeout", "2s")
                          .option("--restart", "on")
                          .option("--inject", "flip:1:write")
                          .run({"echo", "recovered"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.event_lines,
              testing::ContainsRegex("restart.*start.*hook-failed.*killed after 2s"));
}

TEST(Hook, FailuresAreNamed) {
  const Outcome failed = Tandem{}.option("--hook", "false").run(fixture("leak_pointer"));
  EXPECT_THAT(failed.err, HasSubstr("the hook has failed: it has exited with status 1"));
  const Outcome missing = Tandem{}.option("--hook", "no-such-hook --now").run({"echo", "ran"});
  EXPECT_EQ(missing.status, kOwnError);
  EXPECT_THAT(missing.err, HasSubstr("there is no program 'no-such-hook'"));
}

}  // namespace
}  // namespace tandem::test
