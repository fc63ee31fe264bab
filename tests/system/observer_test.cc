// Sanitized builds that follow a server, live and on a recording.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string built(const std::string& name) { return fixture(name)[0]; }
std::string valgrind() { return "valgrind " + built("word_server"); }

// Each request must get its usual answer, whatever the observers find.
Outcome serve_words(Tandem tandem, const Command& observers, const Command& requests) {
  const Port port;
  for (const std::string& observer : observers) tandem.option("--observer", observer);
  Background server = tandem.start(fixture("word_server", {port.text()}));
  server.await("the server to listen", [&] { return port.is_listening(); });
  int count = 0;
  for (const std::string& request : requests) {
    EXPECT_EQ(port.ask(request + " x\n"), std::to_string(++count) + " x\r\n");
  }
  std::ignore = port.ask("quit\n");
  Outcome run = server.finish();
  EXPECT_EQ(run.status, 0) << run;
  return run;
}

// Each with its backtrace.
std::vector<std::string> reports_of(int observer, const Outcome& run) {
  std::vector<std::string> reports;
  for (const nlohmann::json& event : run.events("observer")) {
    if (event.at("observer") == observer && event.at("kind") == "report")
      reports.push_back(event.at("text").get<std::string>() + event.at("backtrace").dump());
  }
  return reports;
}

auto names(const std::string& error, const std::string& function) {
  return ElementsAre(testing::AllOf(HasSubstr(error), HasSubstr(function)));
}

TEST(Observer, ReportsNothingOnCleanTraffic) {
  const Outcome run =
      serve_words(Tandem{},
                  {built("word_server_asan"), built("word_server_msan"), built("word_server_ubsan"),
                   built("word_server_tsan"), valgrind()},
                  {"echo", "echo", "echo"});
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.event_lines, testing::Not(HasSubstr("observer-differs")));
}

TEST(Observer, AsanAndValgrindReportAnOverRead) {
  const Outcome run =
      serve_words(Tandem{}, {built("word_server_asan"), valgrind()}, {"echo", "peek", "echo"});
  EXPECT_THAT(reports_of(1, run), names("heap-buffer-overflow", "read_past_the_end")) << run;
  EXPECT_THAT(reports_of(2, run), names("Invalid read of size 1", "read_past_the_end")) << run;
}

TEST(Observer, AsanAndMsanRunTogether) {
  const Outcome both =
      serve_words(Tandem{}.policy("fast"), {built("word_server_asan"), built("word_server_msan")},
                  {"guess", "peek", "echo"});
  EXPECT_THAT(reports_of(1, both), names("heap-buffer-overflow", "read_past_the_end")) << both;
  EXPECT_THAT(reports_of(2, both), names("use-of-uninitialized-value", "branch_on_junk")) << both;
}

TEST(Observer, UbsanReportsAndItsCrashHarmsNobody) {
  const Outcome run = serve_words(Tandem{}, {built("word_server_ubsan")}, {"last", "echo"});
  EXPECT_THAT(run.err, HasSubstr("runtime error: load of null pointer"));
}

TEST(Observer, TsanReportsARace) {
  const Outcome run =
      Tandem{}.option("--observer", built("shared_counter_tsan")).run(fixture("shared_counter"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(reports_of(1, run), testing::Contains(HasSubstr("ThreadSanitizer: data race")))
      << run;
}

TEST(Observer, FindsTheSameOnAReplay) {
  const Recording recording;
  serve_words(recording.recorder(), {}, {"guess", "peek"});
  const Outcome again = recording.replay_with_events(
      {"--observer", built("word_server_asan"), "--observer", built("word_server_msan")});
  EXPECT_EQ(again.status, 0);
  EXPECT_THAT(reports_of(1, again), names("heap-buffer-overflow", "read_past_the_end")) << again;
  EXPECT_THAT(reports_of(2, again), names("use-of-uninitialized-value", "branch_on_junk")) << again;
}

TEST(Observer, HasNoEffect) {
  const Scratch folder;
  const Outcome run = Tandem{}
                          .in(folder)
                          .option("--observer", "sh -c 'echo a > made; mkdir more'")
                          .run({"sh", "-c", "echo b"});
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.out, "b\n");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  ASSERT_FALSE(run.events("observer").empty());
  EXPECT_EQ(run.events("observer").back().at("kind"), "parted");
}

TEST(Observer, FollowsChildrenSignalsAndOtherPrograms) {
  const Outcome run = Tandem{}
                          .option("--observer", "bash")
                          .run(shell("trap 'echo got' USR1; kill -USR1 $$; echo a | tr a b; bash "
                                     "-c 'sleep 0.01 & wait'; :"));
  EXPECT_EQ(run.out, "got\nb\n");
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.event_lines, testing::Not(HasSubstr("observer-differs"))) << run;
}

TEST(Observer, ThatIsNotThereStartsNothing) {
  for (const char* command : {"./missing", "", "'open"}) {
    const Outcome run = Tandem{}.option("--observer", command).run({"echo", "started"});
    EXPECT_EQ(run.status, kOwnError) << command;
    EXPECT_EQ(run.out, "");
  }
}

using AsanLighttpd = testing::TestWithParam<std::string>;

// The load is more than an observer sustains, so the leader has to wait for it.
TEST_P(AsanLighttpd, FollowsDebiansBinaryUnderLoad) {
  const std::string folder = built_file("lighttpd");
  const Outcome made = Tandem::native().time_limit(900s).run(
      {source_file("tests/build_lighttpd.sh"), folder, "asan", "gcc", "-O1 -fsanitize=address"});
  ASSERT_EQ(made.status, 0) << made;
  Site site;
  Background server = Tandem{}
                          .policy(GetParam())
                          .option("--observer", folder + "/asan/build/lighttpd")
                          .option("--observer-lag", "wait")
                          .option("--observer-buffer", "64KiB")
                          .start(servers::lighttpd(site));
  site.await_server(server);
  site.load_http();
  server.signal(SIGINT);
  const Outcome run = server.finish();
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.events("observer"), testing::IsEmpty()) << run;
  // Its messages name their source file by another path.
  EXPECT_EQ(count_of("observer-differs", run.event_lines),
            count_of("observer 1 calls write(2,", run.event_lines))
      << run;
}

INSTANTIATE_TEST_SUITE_P(Long, AsanLighttpd, testing::Values("server"), CaseName{});

// A stopped observer lags as far as any can.
class StoppedObserver : public testing::Test {
 protected:
  void start(const std::string& on_lag) {
    run.emplace(Tandem{}
                    .option("--observer", "dd")
                    .option("--observer-buffer", "8MiB")
                    .option("--observer-lag", on_lag),
                Command{"dd", "of=/dev/null", "bs=64K", "status=none"});
    std::ignore = run->replicas();
    for (const pid_t child : children_of(run->pid())) {
      if (name_of(child) == "tandem-observer") observer = child;
    }
    ASSERT_NE(observer, 0);
    kill(observer, SIGSTOP);
  }

  static std::string noise() {
    return Tandem::native().run({"head", "-c", "24000000", "/dev/urandom"}).out;
  }

  std::optional<Background> run;
  pid_t observer = 0;
};

TEST_F(StoppedObserver, IsDroppedAndDelaysNoCall) {
  ASSERT_NO_FATAL_FAILURE(start("drop"));
  run->send(noise());
  const Outcome outcome = run->finish();
  EXPECT_EQ(outcome.status, 0);
  ASSERT_EQ(outcome.events("observer").size(), 1) << outcome;
  EXPECT_EQ(outcome.events("observer")[0].at("kind"), "dropped");
  EXPECT_THAT(outcome.err, HasSubstr("lags by more than its buffer of 8MiB"));
}

TEST_F(StoppedObserver, HoldsUpTheLeaderOnRequest) {
  ASSERT_NO_FATAL_FAILURE(start("wait"));
  const std::string input = noise();
  std::atomic<bool> is_sent = false;
  const std::jthread sender([&] {
    run->send(input);
    is_sent = true;
  });
  EXPECT_FALSE(eventually([&] { return is_sent.load(); }, 1s));
  kill(observer, SIGCONT);
  EXPECT_TRUE(eventually([&] { return is_sent.load(); }, 60s));
  const Outcome outcome = run->finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
}

}  // namespace
}  // namespace tandem::test
