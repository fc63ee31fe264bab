// --on-divergence audit goes on comparing wherever the replicas can go on.
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/attacks.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

class AuditUnder : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] Tandem auditing() const {
    return Tandem{}
        .policy(GetParam())
        .option("--on-divergence", "audit")
        .option("--metrics", "127.0.0.1:" + metrics.text());
  }

  Port metrics;
};

INSTANTIATE_TEST_SUITE_P(, AuditUnder, testing::Values("strict", "guarded", "server", "fast"),
                         [](const auto& info) { return info.param; });

TEST_P(AuditUnder, CountsEachLeakBySignatureAndKeepsItsFollowers) {
  FaultyRedis redis(auditing().replicas(3));
  const Connection client(redis.port);
  for (int leak = 0; leak < 120; ++leak)
    ASSERT_THAT(client.ask(std::string(FaultyRedis::kLeak) + "PING\r\n", "PONG\r\n"),
                HasSubstr("table: 0x"));
  EXPECT_THAT(client.ask("DESCRIBE\r\nPING\r\n", "PONG\r\n"), HasSubstr("greeter at 0x"));
  redis.run.await("the reports",
                  [&] { return redis.run.so_far().events("divergence").size() == 12; });

  const auto events = redis.run.so_far().events("divergence");
  EXPECT_GE(events.at(10).at("count"), 100);
  EXPECT_EQ(events.at(11).at("count"), 1);
  EXPECT_EQ(metric(metrics, "tandem_divergences_total"), 121);
  EXPECT_EQ(metric(metrics, fmt::format("tandem_divergences_by_signature_total{{signature={},"
                                        "assessment=\"address-leak\"}}",
                                        events.at(0).at("signature").dump())),
            120);
  EXPECT_EQ(metric(metrics, "tandem_replicas"), 3);
  EXPECT_TRUE(is_healthy(metrics));
  redis.run.signal(SIGTERM);
  EXPECT_EQ(redis.run.finish().status, 0);
}

TEST_P(AuditUnder, SaysWhenNothingIsComparedAnyMore) {
  FaultyRedis redis(auditing());
  EXPECT_EQ(metric(metrics, "tandem_protected"), 1);
  EXPECT_THAT(redis.port.ask(redis.hijack(), "KEY\r\n"), HasSubstr("PRIVATE KEY"));
  redis.run.await("the eviction", [&] { return !redis.run.so_far().events("eviction").empty(); });
  EXPECT_THAT(http_get(metrics, "/healthz"), testing::ContainsRegex("503.*\r\n\r\nunprotected\n"));
  EXPECT_EQ(metric(metrics, "tandem_protected"), 0);
  EXPECT_EQ(redis.port.ask("PING\r\n"), "+PONG\r\n");
  redis.run.signal(SIGTERM);
}

TEST_P(AuditUnder, AFollowerWhoseWriteIsLongerGoesOn) {
  constexpr off_t kFlagPage = 0x1000'0000;
  Background run = auditing().start(fixture("part_ways", {"length"}));
  run.await_output("ready\n");
  const std::string path = fmt::format("/proc/{}/mem", run.replicas().back());
  ASSERT_EQ(pwrite(UniqueFd(open(path.c_str(), O_WRONLY)).get(), "x", 1, kFlagPage), 1);
  run.send("\n");
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.out, "ready\nok\n");
  EXPECT_EQ(outcome.events("divergence").size(), 1) << outcome;
  EXPECT_THAT(outcome.events("eviction"), testing::IsEmpty());
}

TEST_P(AuditUnder, ALeakInALongReplyArrivesWhole) {
  FaultyRedis redis(auditing());
  for (const int size : {100'000, 3'000'000}) {
    const std::string reply = redis.port.ask(
        fmt::format("EVAL \"return string.rep('x', {}) .. tostring({{}}) .. 'end'\" 0\r\n", size),
        "end\r\n");
    EXPECT_EQ(std::ranges::count(reply, 'x'), size + 1);
  }
  redis.run.signal(SIGTERM);
  const Outcome run = redis.run.finish();
  EXPECT_EQ(run.events("divergence").size(), 2) << run;
  EXPECT_THAT(run.events("eviction"), testing::IsEmpty());
}

TEST_P(AuditUnder, AClientCannotCrowdOutANewDivergence) {
  FaultyRedis redis(auditing());
  const Connection client(redis.port);
  for (int label = 0; label < 400; ++label) {
    client.ask(fmt::format("EVAL \"return '{:c}{:c}' .. tostring({{}})\" 0\r\nPING\r\n",
                           'g' + label / 20, 'g' + label % 20),
               "PONG\r\n");
  }
  client.ask("EVAL \"redis.log(3, tostring({}))\" 0\r\n");
  redis.run.await("its report", [&] {
    return redis.run.so_far().event_lines.find("serverLogRaw") != std::string::npos;
  });
  EXPECT_EQ(metric(metrics, "tandem_divergences_total"), 401);
  EXPECT_LE(count_of("by_signature_total{", http_get(metrics, "/metrics")), 10);
  redis.run.signal(SIGTERM);
}

}  // namespace
}  // namespace tandem::test
