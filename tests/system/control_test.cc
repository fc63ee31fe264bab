// --control, tandem status and tandem ctl.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/operator.h"
#include "tests/harness/procfs.h"
#include "tests/harness/servers.h"

namespace tandem::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Control : public testing::Test {
 protected:
  void start(Tandem tandem, const Command& command) {
    run.emplace(tandem.option("--control", socket), command);
    run->await("an answer", [&] { return ask({"status"}).status == 0; });
  }

  Outcome ask(Command words) {
    words.insert(words.end(), {"--control", socket});
    return run_tandem(words);
  }

  json status() { return json::parse(ask({"status", "--json"}).out); }

  void expect_done(const Command& words) {
    const auto reply = ask(words);
    EXPECT_EQ(reply.status, 0) << reply;
  }

  void expect_refused(const Command& words, const std::string& cause) {
    const auto reply = ask(words);
    EXPECT_EQ(reply.status, kOwnError) << reply;
    EXPECT_THAT(reply.err, HasSubstr(cause));
  }

  void echo(const std::string& line) {
    run->send(line);
    run->await_output(line);
  }

  void stop_cleanly(int expected) {
    expect_done({"ctl", "stop", "--wait", "20s"});
    EXPECT_FALSE(is_running(run->pid()));
    const auto outcome = run->finish();
    EXPECT_EQ(outcome.status, expected) << outcome;
    EXPECT_THAT(outcome.events("divergence"), IsEmpty());
  }

  const Scratch folder;
  const std::string socket = folder / "control";
  std::optional<Background> run;
};

TEST_F(Control, StatusTellsOfReplicasCallsAndEvents) {
  start(Tandem{}.replicas(3), {"cat"});
  const json before = status();
  echo("one\n");
  const json after = status();
  EXPECT_EQ(after["state"], "running");
  EXPECT_EQ(after["pid"], run->pid());
  EXPECT_EQ(after["replicas"][0]["role"], "leader");
  for (size_t index = 0; index < 3; ++index)
    EXPECT_EQ(after["replicas"][index]["pid"], run->replicas().at(index));
  EXPECT_GT(after["calls"]["lockstep"], before["calls"]["lockstep"]);
  EXPECT_GT(after["calls"]["relaxed"], 0);
  EXPECT_EQ(after["last_events"][0]["event"], "start");
  EXPECT_THAT(ask({"status"}).out,
              AllOf(HasSubstr("cat: running"), ContainsRegex("2 +follower +[0-9]+ +[0-9]+ ms")));

  auto watcher = Tandem::native().start(
      tandem_command({"status", "--json", "--watch", "--interval", "10ms", "--control", socket}));
  watcher.await("three lines", [&] { return count_of("\n", watcher.so_far().out) >= 3; });
  watcher.signal(SIGINT);
  watcher.finish();
  stop_cleanly(128 + SIGTERM);
  EXPECT_FALSE(folder.has("control"));
}

TEST_F(Control, StatusStaysSmall) {
  Command command = shell("read");
  command.insert(command.end(), 3, std::string(100'000, 'x'));
  start(Tandem{}, command);
  const auto reply = run_tandem({"status", "--json", "--control", socket});
  EXPECT_LT(reply.out.size(), 10'000);
  EXPECT_EQ(json::parse(reply.out)["last_events"][0]["too_large"], true);
  EXPECT_EQ(run_tandem({"ctl", "--control", socket, "reopen"}).out,
            "the events file is reopened\n");
}

TEST_F(Control, StatusShowsTheLagOfAStoppedFollower) {
  start(Tandem{}.policy("fast"), {"cat"});
  echo("one\n");
  kill(run->replicas().at(1), SIGSTOP);
  run->await("a lag", [&] {
    run->send("more\n");
    const json follower = status()["replicas"][1];
    return follower["lag_bytes"] > 0 && follower["lag_ms"] > 20;
  });
  kill(run->replicas().at(1), SIGCONT);
  run->await("no lag", [&] { return status()["replicas"][1]["lag_bytes"] == 0; });
}

TEST_F(Control, EvictsDownToMinReplicas) {
  start(Tandem{}.replicas(3).option("--min-replicas", "2"), {"cat"});
  expect_refused({"ctl", "evict", "0"}, "leader");
  expect_refused({"ctl", "evict", "7"}, "replica 7 is not running");
  expect_done({"ctl", "evict", "1"});
  expect_refused({"ctl", "evict", "1"}, "replica 1 is not running");
  expect_refused({"ctl", "evict", "2"}, "min_replicas");
  echo("still here\n");
  EXPECT_EQ(status()["replicas"].size(), 2);
  EXPECT_TRUE(eventually([&] { return !is_running(run->replicas().at(1)); }));
  run->await("the event", [&] { return !run->so_far().events("eviction").empty(); });
  EXPECT_EQ(run->so_far().events("eviction").at(0)["replica"], 1);
  EXPECT_EQ(run->so_far().events("control").at(0)["uid"], geteuid());
  stop_cleanly(128 + SIGTERM);
}

TEST_F(Control, EvictsALeaderWhoseSuccessorKeepsTheTightenedPolicy) {
  start(Tandem{}.replicas(3).policy("fast").option("--on-divergence", "failover"), {"cat"});
  echo("one\n");
  expect_done({"ctl", "tighten", "strict"});
  expect_done({"ctl", "evict", "0"});
  run->await("all tables", [&] {
    run->send("more\n");
    return status()["tightening"] == false;
  });
  echo("two\n");
  const json before = status();
  echo("three\n");
  EXPECT_EQ(status()["calls"]["relaxed"], before["calls"]["relaxed"]);
  EXPECT_EQ(before["replicas"][0]["role"], "leader");
  EXPECT_EQ(before["replicas"][0]["pid"], run->replicas().at(1));
  stop_cleanly(128 + SIGTERM);
}

TEST_F(Control, TighteningKeepsWhatOtherOptionsNeedInLockstep) {
  start(Tandem{}.policy("fast").option("--on-divergence", "failover"),
        {"perl", "-e", "$| = 1; while (<STDIN>) { getppid for 1 .. 1000; print }"});
  expect_done({"ctl", "tighten", "guarded"});
  EXPECT_EQ(status()["policy"], "guarded");
  const uint64_t before = status()["calls"]["lockstep"];
  echo("one\n");
  EXPECT_GE(status()["calls"]["lockstep"], before + 1000);
}

TEST_F(Control, ShowsAndEvictsAnObserver) {
  start(Tandem{}.option("--observer", "cat").option("--observer", "/bin/cat"), {"cat"});
  echo("one\n");
  EXPECT_THAT(ask({"status"}).out, ContainsRegex("2 +observer +[0-9]+ +\\(/bin/cat\\)"));
  expect_done({"ctl", "evict", "--observer", "1"});
  run->await("the event", [&] { return !run->so_far().events("observer").empty(); });
  EXPECT_EQ(run->so_far().events("observer").at(0)["kind"], "dropped");
  expect_refused({"ctl", "evict", "--observer", "1"}, "observer 1 is not running");
  const json after = status();
  ASSERT_EQ(after["observers"].size(), 1);
  EXPECT_EQ(after["observers"][0]["observer"], 2);
  EXPECT_EQ(after["replicas"].size(), 2);
  echo("two\n");
}

TEST_F(Control, TightensStepByStepUnderLoad) {
  Site site;
  start(for_nginx().policy("fast"), servers::nginx(site));
  site.await_server(*run);
  auto load = Tandem::native().start({"wrk", "-t1", "-c8", "-d60", "--timeout", "10", "-s",
                                      source_file("benchmarks/http_load.lua"),
                                      "http://127.0.0.1:" + site.port().text(), "--",
                                      site.folder() / "old/index.html"});
  const auto await_more = [&](const char* route) {
    const uint64_t before = status()["calls"][route];
    run->await(route, [&] { return status()["calls"][route] > before + 500; });
  };
  await_more("relaxed");
  expect_refused({"ctl", "tighten", "server"}, "splice would go from lockstep to confirm");
  for (const auto& [policy, route] : {std::pair{"server", "deferred"}, {"strict", "lockstep"}}) {
    expect_done({"ctl", "tighten", policy, "--keep-stricter"});
    run->await("the followers' tables", [&] { return status()["tightening"] == false; });
    await_more(route);
  }
  EXPECT_EQ(status()["policy"], "strict");
  const json calls = status()["calls"];
  await_more("lockstep");
  EXPECT_EQ(status()["calls"]["relaxed"], calls["relaxed"]);
  expect_refused({"ctl", "tighten", "guarded"}, "would go from lockstep to relaxed");

  load.signal(SIGINT);
  EXPECT_THAT(load.finish().out, HasSubstr("\"failed\": 0,"));
  stop_cleanly(0);
}

TEST_F(Control, CountsAndTightensParallelThreads) {
  Site site;
  start(Tandem{}.policy("fast").option("--threads", "parallel"), servers::memcached(site));
  site.await_server(*run);
  auto load = Tandem::native().start(
      {built_file("bin/request_load"), "memcached", site.port().text(), "2", "60"});
  run->await("relaxed calls", [&] { return status()["calls"]["relaxed"] > 2000; });
  expect_done({"ctl", "tighten", "strict"});
  run->await("the followers' tables", [&] { return status()["tightening"] == false; });
  const uint64_t before = status()["calls"]["lockstep"];
  run->await("lockstep calls", [&] { return status()["calls"]["lockstep"] > before + 500; });
  stop_cleanly(0);
}

TEST_F(Control, TightensAProgramThatForksAllTheTime) {
  for (int round = 0; round < short_or_full(2, 50); ++round) {
    start(Tandem{}.policy("fast"), shell("while :; do (echo $(echo x)) | cat; done >/dev/null"));
    for (const char* policy : {"socket-rw", "guarded", "base", "strict"}) {
      expect_done({"ctl", "tighten", policy});
      if (round % 2 == 0) run->await("all tables", [&] { return status()["tightening"] == false; });
    }
    stop_cleanly(128 + SIGTERM);
  }
}

TEST_F(Control, ATightenedPolicyCanDenyAndOutlastsARestart) {
  start(
      Tandem{}.option("--restart", "on"),
      shell(
          "while read -r word; do [[ -r /etc/passwd ]] && echo $word yes || echo $word no; done"));
  run->send("first\n");
  run->await_output("first yes");
  expect_done({"ctl", "tighten", folder.write("deny.yaml", R"(
version: 1
extends: guarded
rules: [{calls: [faccessat2], route: deny}])")});
  run->send("second\n");
  run->await_output("second no");
  kill(run->replicas().at(1), SIGKILL);
  run->await("a restart", [&] { return run->so_far().events("start").size() == 2; });
  run->send("third\n");
  run->await_output("third no");
}

TEST_F(Control, ReopensARotatedEventsFile) {
  const std::string events = folder / "logs/events";
  folder.write("logs/events", "");
  start(Tandem{}.option("--events", events), {"cat"});
  std::filesystem::rename(folder / "logs", folder / "old");
  expect_refused({"ctl", "reopen"}, "No such file or directory");
  std::filesystem::create_directory(folder / "logs");
  expect_done({"ctl", "reopen"});
  run->finish();
  EXPECT_THAT(folder.read("old/events"), AllOf(HasSubstr("start"), Not(HasSubstr("exit"))));
  EXPECT_THAT(folder.read("logs/events"), AllOf(HasSubstr("reopen"), HasSubstr("exit")));
}

TEST_F(Control, ReloadSendsTheChosenSignal) {
  start(Tandem{}.option("--reload-signal", "USR2"),
        shell("trap 'echo reloaded' USR2; echo up; while :; do read -t 0.05 || :; done"));
  run->await_output("up");
  expect_done({"ctl", "reload"});
  run->await_output("reloaded");
}

TEST_F(Control, ReloadDoesNotEndAProgramThatCannotReload) {
  start(Tandem{}, {"cat"});
  expect_refused({"ctl", "reload"}, "SIGHUP would end the program");
  EXPECT_EQ(run->finish().status, 0);
  start(Tandem{}.option("--reload-signal", "none"), {"cat"});
  expect_refused({"ctl", "reload"}, "cannot reload");
}

TEST_F(Control, IsClosedToOtherUsers) {
  start(Tandem{}, {"cat"});
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(socket).permissions(), perms::owner_read | perms::owner_write);
  if (geteuid() != 0) GTEST_SKIP() << "only root can be another user";
  std::filesystem::permissions(socket, perms::all);
  const auto reply =
      Tandem::native().unprivileged().run(tandem_command({"ctl", "stop", "--control", socket}));
  EXPECT_THAT(reply.err, HasSubstr("only its own user and root"));
  echo("still here\n");
}

// The second connection is made by a child that is gone, or a zombie, before tandem accepts it: the
// crowd before it sees to that.
TEST_F(Control, IsClosedToReplicas) {
  const auto outcome = Tandem{}
                           .option("--control", socket)
                           .run({"perl", "-MSocket", "-e", R"(
    $SIG{PIPE} = 'IGNORE';
    sub unix { socket(my $socket, AF_UNIX, SOCK_STREAM, 0) or die; $socket }
    sub dial { connect($_[0], pack_sockaddr_un($ARGV[0])) or die; $_[0] }
    sub try { syswrite($_[0], qq({"schema":1,"command":"status"}\n));
              print sysread($_[0], my $reply, 1) ? "answered\n" : "refused\n" }
    try(dial(unix()));
    for my $reaps (1, 0) {
      dial(unix()) for 1 .. 200;
      my $socket = unix();
      fork or dial($socket), exit;
      wait if $reaps;
      try($socket);
    })",
                                 socket});
  EXPECT_EQ(outcome.out, "refused\nrefused\nrefused\n") << outcome;
  EXPECT_THAT(outcome.event_lines, HasSubstr("control-refused"));
}

TEST_F(Control, AnswersBadRequestsWithAnError) {
  start(Tandem{}, {"cat"});
  const std::vector<std::string> requests{
      "\xff nonsense",
      "[]",
      R"({"schema":2,"command":"stop"})",
      R"({"schema":1})",
      R"({"schema":1,"command":"dance"})",
      R"({"schema":1,"command":"evict","replica":-1})",
      R"({"schema":1,"command":"tighten","name":"x","policy":"{"})",
      std::string(60'000, '[')};
  for (const std::string& request : requests) {
    const auto reply = Tandem::native().run(
        {"perl", "-MIO::Socket::UNIX", "-e",
         "$s = IO::Socket::UNIX->new($ARGV[0]); print $s <STDIN>; print <$s>", socket},
        request + '\n');
    EXPECT_TRUE(json::parse(reply.out).contains("error")) << reply;
  }
  echo("still here\n");
}

TEST_F(Control, ReplacesOnlyAnAbandonedSocket) {
  const auto second = [&](const std::string& path) {
    return Tandem{}.option("--control", path).run({"true"});
  };
  start(Tandem{}, {"cat"});
  EXPECT_THAT(second(socket).err, HasSubstr("Address already in use"));
  expect_done({"status"});
  run->signal(SIGKILL);
  run->finish();
  expect_refused({"status"}, "cannot reach a tandem at");
  EXPECT_EQ(second(socket).status, 0);

  EXPECT_EQ(second(folder.write("file", "precious")).status, kOwnError);
  EXPECT_EQ(folder.read("file"), "precious");
  EXPECT_THAT(second(folder / std::string(200, 'x')).err, HasSubstr("at most 107 bytes"));
}

}  // namespace
}  // namespace tandem::test
