// What an operator sees: statuses, messages, signals, files and processes.
#include <gmock/gmock.h>

#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "tests/harness/procfs.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::StartsWith;

void expect_refusal(const Outcome& run, int status, const std::string& cause) {
  EXPECT_EQ(run.status, status) << run;
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, AllOf(StartsWith("tandem:"), HasSubstr(cause)));
}

TEST(Status, IsTheProgramsOwn) {
  const auto run = Tandem{}.run(shell("tr a-z A-Z; echo oops >&2; exit 42"), "input\n");
  EXPECT_EQ(run.status, 42) << run;
  EXPECT_EQ(run.out, "INPUT\n");
  EXPECT_EQ(run.err, "oops\n");
}

TEST(Status, TellsOfAFatalSignal) {
  for (const int number : {SIGTERM, SIGKILL, SIGSEGV}) {
    const auto run = Tandem{}.run(shell("kill -" + std::to_string(number) + " $$"));
    EXPECT_EQ(run.status, 128 + number) << run;
  }
}

TEST(Status, TellsOfAMissingProgram) {
  expect_refusal(Tandem{}.run({"no-such-program"}), kNotFound, "no-such-program");
  expect_refusal(Tandem{}.run({"/no/such/program"}), kNotFound, "/no/such/program");
}

TEST(Status, TellsOfAProgramThatCannotRun) {
  const Scratch folder;
  expect_refusal(Tandem{}.run({folder.write("data", "text")}), kCannotExecute, "data");
  expect_refusal(Tandem{}.run({folder.path()}), kCannotExecute, folder.path());
}

TEST(Status, TellsOfWrongOptionsAndStartsNothing) {
  const Command echo{"echo", "started"};
  expect_refusal(Tandem{}.option("--replicaz", "2").run(echo), kOwnError, "--replicaz");
  expect_refusal(Tandem{}.replicas(0).run(echo), kOwnError, "replicas");
  expect_refusal(Tandem{}.replicas(9).run(echo), kOwnError, "replicas");
  expect_refusal(Tandem{}.policy("gaurded").run(echo), kOwnError, "gaurded");
  expect_refusal(Tandem{}.config("missing.yaml").run(echo), kOwnError, "missing.yaml");
  expect_refusal(Tandem{}.option("--pid-file", "/no/such/pid").run(echo), kOwnError,
                 "/no/such/pid");
  expect_refusal(Tandem{}.run({}), kOwnError, "");
}

TEST(Config, HoldsTheCommandAndYieldsToFlags) {
  const Scratch folder;
  const auto config =
      folder.write("tandem.yaml", "version: 1\nreplicas: 3\ncommand: [echo, configured]\n");
  const auto plain = Tandem{}.config(config).run({});
  ASSERT_EQ(plain.out, "configured\n") << plain;
  EXPECT_EQ(plain.events("start").at(0).at("replicas").size(), 3U);
  const auto overridden = Tandem{}.config(config).replicas(1).run({"echo", "flagged"});
  ASSERT_EQ(overridden.out, "flagged\n") << overridden;
  EXPECT_EQ(overridden.events("start").at(0).at("replicas").size(), 1U);
}

TEST(Signals, ReachAProgramThatIsBlocked) {
  for (const char* policy : {"strict", "socket-rw"}) {
    for (const int last : {SIGTERM, SIGINT}) {
      SCOPED_TRACE(policy);
      auto run = Tandem{}.policy(policy).start(fixture("await_signal"));
      std::string expected = "ready\n";
      for (const int number : {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, last}) {
        run.await_output(expected);
        run.signal(number);
        expected += std::string(sigabbrev_np(number)) + "\n";
      }
      const auto outcome = run.finish();
      EXPECT_EQ(outcome.status, 7) << outcome;
      EXPECT_EQ(outcome.out, expected);
    }
  }
}

// As from a terminal, which signals tandem and the leader alike.
TEST(Signals, FromTheFirstProcessReachWhatTheyNativelyWould) {
  const std::string run = built_file("bin/tandem") + " run -- sh -c ";
  const Outcome parent =
      Tandem::native().run(shell("trap 'echo ready' USR1; " + run + "'kill -USR1 $PPID'; :"));
  EXPECT_EQ(parent.out, "ready\n") << parent;
  const Outcome group = Tandem{}.run(shell("trap 'echo heard' USR1; kill -USR1 -$$"));
  EXPECT_EQ(group.out, "heard\n") << group;
}

TEST(Signals, ToTheWholeGroupStopTheProgramCleanly) {
  auto run = Tandem{}.start(fixture("await_signal"));
  run.await_output("ready\n");
  ASSERT_EQ(killpg(run.pid(), SIGINT), 0);
  const auto outcome = run.finish();
  EXPECT_EQ(outcome.status, 7) << outcome;
  EXPECT_THAT(outcome.out, StartsWith("ready\nINT\n"));
}

TEST(Signals, EndAProgramThatMakesNoCalls) {
  auto run = Tandem{}.time_limit(8s).start({"perl", "-e", R"($| = 1; print "ready\n"; 1 while 1)"});
  run.await_output("ready\n");
  run.signal(SIGTERM);
  const auto outcome = run.finish();
  EXPECT_EQ(outcome.status, 128 + SIGTERM) << outcome;
}

TEST(Signals, KillingTandemLeavesNoReplica) {
  auto run = Tandem{}.replicas(3).start(shell("sleep 600 & sleep 600 & echo ready; wait"));
  run.await_output("ready\n");
  const auto replicas = run.replicas();
  run.signal(SIGKILL);
  EXPECT_EQ(run.finish().status, 128 + SIGKILL);
  for (const pid_t replica : replicas) EXPECT_FALSE(is_running(replica));
}

TEST(Events, FrameARun) {
  const auto run = Tandem{}.replicas(3).run({"true"});
  const auto events = run.events();
  ASSERT_GE(events.size(), 2U) << run;
  EXPECT_EQ(events.front().at("event").get<std::string>(), "start");
  EXPECT_EQ(events.front().at("replicas").size(), 3U);
  EXPECT_EQ(events.back().at("event").get<std::string>(), "exit");
  for (const auto& event : events) {
    EXPECT_EQ(event.at("schema").get<int>(), 1);
    EXPECT_THAT(event.at("time").get<std::string>(),
                MatchesRegex("[0-9]{4}(-[0-9]{2}){2}T[0-9:.]{8,}(Z|[+-][0-9:]{5})"));
  }
}

TEST(Events, ReportAnUnknownCallOnce) {
  const auto run = Tandem{}.run(fixture("unknown_call"));
  int reports = 0;
  for (const auto& event : run.events("unsupported")) {
    reports += event.value("number", 0ULL) == 100000 ? 1 : 0;
  }
  EXPECT_EQ(reports, 1) << run;
}

TEST(Events, WarnOfAnExecutableThatCannotMove) {
  const auto run = Tandem{}.run(fixture("static_program"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_FALSE(run.events("warning").empty()) << run;
}

TEST(Stats, CountEachOfTheLeadersCallsOnce) {
  const auto count = [](const char* policy, const char* route, const char* reads) {
    const auto run = Tandem{}.policy(policy).replicas(3).run(fixture("count_calls", {reads}));
    EXPECT_EQ(run.stats().at("schema").get<int>(), 1);
    return run.stats().at("calls").at(route).get<int>();
  };
  EXPECT_EQ(count("strict", "lockstep", "1500") - count("strict", "lockstep", "0500"), 1000);
  EXPECT_EQ(count("strict", "relaxed", "1500"), 0);
  EXPECT_EQ(count("guarded", "relaxed", "1500") - count("guarded", "relaxed", "0500"), 1000);
  EXPECT_EQ(count("guarded", "lockstep", "1500"), count("guarded", "lockstep", "0500"));
}

TEST(PidFile, HoldsThePidThatTheProgramSees) {
  const Scratch folder;
  auto run = Tandem{}.option("--pid-file", folder / "pid").start(shell("echo $$; cat"));
  run.await_output("\n");
  const pid_t pid = std::stoi(folder.read("pid"));
  EXPECT_EQ(pid, std::stoi(run.so_far().out));
  EXPECT_EQ(pid, run.replicas().front());
  EXPECT_EQ(run.finish().status, 0);
}

TEST(Layout, NoAddressIsValidInTwoReplicas) {
  auto run = Tandem{}.replicas(8).start(fixture("await_signal"));
  run.await_output("ready\n");
  std::vector<Mapping> mappings;
  for (const pid_t replica : run.replicas()) {
    const auto own = mappings_of(replica);
    ASSERT_FALSE(own.empty());
    // The kernel pins [vsyscall], and emulates the three calls in it.
    std::copy_if(own.begin(), own.end(), std::back_inserter(mappings),
                 [](const Mapping& mapping) { return mapping.name != "[vsyscall]"; });
  }
  std::sort(mappings.begin(), mappings.end(),
            [](const Mapping& left, const Mapping& right) { return left.start < right.start; });
  for (size_t i = 1; i < mappings.size(); ++i) {
    EXPECT_LE(mappings[i - 1].end, mappings[i].start)
        << mappings[i - 1].name << " overlaps " << mappings[i].name;
  }
}

TEST(Layout, DiffersFromRunToRun) {
  const auto address = [] { return Tandem{}.replicas(1).run(fixture("leak_pointer")).out; };
  EXPECT_NE(address(), address());
}

}  // namespace
}  // namespace tandem::test
