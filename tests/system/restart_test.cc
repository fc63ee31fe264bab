// The `restart` setting.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/harness/procfs.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tandem restarting(const std::string& delay) {
  return Tandem{}.option("--restart", "on").option("--restart-delay", delay);
}

std::vector<int> delays_in(const Outcome& run) {
  std::vector<int> delays;
  for (const auto& event : run.events("restart")) delays.push_back(event.at("delay_ms"));
  return delays;
}

void await_sets(Background& run, size_t count) {
  run.await("a set of replicas", [&] { return run.so_far().events("start").size() == count; });
}

pid_t latest_follower(const Background& run) {
  return run.so_far().events("start").back().at("replicas").at(1);
}

TEST(Restart, BacksOffAndGivesUpAtTheLimit) {
  const auto run =
      restarting("2ms").option("--restart-limit", "3").unprivileged().run(fixture("leak_pointer"));
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(delays_in(run), ElementsAre(2, 4, 8));
  EXPECT_THAT(run.err, HasSubstr("no further restart: the limit is 3 in 1m"));
  EXPECT_EQ(run.events("exit").size(), 1);

  std::set<std::string> leaked;
  for (const auto& event : run.events("divergence"))
    leaked.insert(event.at("replicas").at(0).at("arguments").at(1).get<std::string>());
  EXPECT_EQ(leaked.size(), 4) << "each set has a layout of its own";
}

TEST(Restart, ForgetsRestartsThatLeaveTheWindow) {
  auto run = restarting("1ms")
                 .option("--restart-limit", "1")
                 .option("--restart-window", "1ms")
                 .start(shell("sleep 0.01; exec " + fixture("leak_pointer").front()));
  run.await("three restarts", [&] { return delays_in(run.so_far()).size() >= 3; });
  run.signal(SIGTERM);
  EXPECT_THAT(delays_in(run.finish()), testing::Each(1));
}

TEST(Restart, GivesTheNextSetTheSameDescriptorsAndPidFile) {
  const Scratch folder;
  auto run = restarting("1ms").option("--pid-file", folder / "pid").start({"cat"});
  run.send("one\n");
  run.await_output("one\n");
  const std::vector<pid_t> first = run.replicas();
  kill(first.at(1), SIGKILL);
  await_sets(run, 2);
  EXPECT_FALSE(is_running(first.at(0)));
  run.send("two\n");

  const auto outcome = run.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "one\ntwo\n");
  EXPECT_EQ(std::stoi(folder.read("pid")), outcome.events("start").at(1).at("replicas").at(0));
}

TEST(Restart, LeavesTheProgramsOwnEndAlone) {
  const auto run = restarting("1ms").run(shell("exit 121"));
  EXPECT_EQ(run.status, 121);
  EXPECT_EQ(run.events("start").size(), 1) << run;
}

TEST(Restart, EndsARehearsal) {
  const auto run = restarting("1ms").option("--inject", "flip:1:write").run({"echo", "hello"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "hello\n");
  EXPECT_EQ(run.events("divergence").size(), 1);
}

TEST(Restart, KeepsTheRecordingOfTheStop) {
  const Scratch folder;
  const auto run = restarting("1ms")
                       .option("--inject", "flip:1:write")
                       .option("--record", folder / "run")
                       .run({"echo", "hello"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_NE(folder.read("run"), "");
  EXPECT_NE(folder.read("run.1"), "");
}

TEST(Restart, IsCalledOffBySigtermDuringTheWait) {
  auto run = restarting("1h").start(fixture("leak_pointer"));
  run.await("the wait", [&] { return !delays_in(run.so_far()).empty(); });
  run.signal(SIGTERM);
  const auto outcome = run.finish();
  EXPECT_EQ(outcome.status, kDiverged) << outcome;
  EXPECT_EQ(outcome.events("start").size(), 1);
}

TEST(Restart, DoesNotFollowAStopDuringShutdown) {
  auto run = restarting("1ms").start(
      shell("trap 'echo ending' TERM; echo up; while :; do read -t 0.05 || :; done"));
  run.await_output("up");
  run.signal(SIGTERM);
  run.await_output("ending");
  kill(latest_follower(run), SIGKILL);
  run.await("the end", [&] { return !run.so_far().events("exit").empty(); });
  EXPECT_EQ(run.finish().events("start").size(), 1);
}

}  // namespace
}  // namespace tandem::test
