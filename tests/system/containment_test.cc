// --on-divergence contain, and --ban.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/attacks.h"
#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

using std::chrono::steady_clock;
using testing::HasSubstr;

const std::string kAttacker = "127.0.0.2";

Tandem containing(const std::string& policy = "guarded") {
  return Tandem{}.policy(policy).option("--on-divergence", "contain").time_limit(180s);
}

void await_events(Background& run, const std::string& kind, size_t count) {
  run.await(kind, [&] { return run.so_far().events(kind).size() >= count; });
}

Outcome stop(Background& run) {
  run.signal(SIGTERM);
  return run.finish();
}

struct ForkingServer {
  explicit ForkingServer(const Tandem& tandem, const Command& more = {})
      : run(tandem.start(fixture("forking_server", more.empty() ? Command{port.text()}
                                                                : Command{port.text(), more[0]}))) {
    run.await_output("\n");
  }

  [[nodiscard]] std::string hijack(pid_t victim) const {
    return std::string(16, 'A') +
           as_bytes(address_in(victim, fixture("forking_server").front(), "send_marker"));
  }
  [[nodiscard]] bool greets(const std::string& from = "127.0.0.1") const {
    return Connection(port, from).ask("guest") == "hello\r\n";
  }

  Port port;
  Background run;
};

// Once a second, for three seconds or, in the long form, for a minute. An attack fits one leader,
// so after those that end a set it waits for the next.
int attack_each_second(Background& run, int attacks_per_set,
                       const std::function<void(pid_t)>& attack) {
  const int seconds = short_or_full(3, 60);
  const auto start = steady_clock::now();
  for (int second = 1; second <= seconds; ++second) {
    std::this_thread::sleep_until(start + std::chrono::seconds(second));
    await_events(run, "start", 1 + (second - 1) / attacks_per_set);
    attack(latest_leader(run));
  }
  return seconds;
}

TEST(Containment, TheExploitWorksNatively) {
  ForkingServer server(Tandem::native());
  EXPECT_EQ(server.port.ask(server.hijack(server.run.pid())), "MARKER\r\n");
  stop(server.run);
}

class ContainmentUnder : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, ContainmentUnder, testing::Values("strict", "guarded", "server"),
                         [](const auto& info) { return info.param; });

TEST_P(ContainmentUnder, OnlyTheWorkerThatDivergedEnds) {
  ForkingServer server(containing(GetParam()));
  const Connection bystander(server.port);
  EXPECT_EQ(bystander.ask("guest"), "hello\r\n");
  EXPECT_EQ(server.port.ask(server.hijack(latest_leader(server.run))), "");
  EXPECT_EQ(server.port.ask("leak"), "");
  await_events(server.run, "containment", 2);
  EXPECT_EQ(bystander.ask("guest"), "hello\r\n");
  const Outcome run = server.run.so_far();
  EXPECT_THAT(run.events("restart"), testing::IsEmpty());
  EXPECT_EQ(run.events("divergence").size(), 2) << run;
  EXPECT_EQ(run.events("containment").at(1).at("signature"),
            run.events("divergence").at(1).at("signature"));
  EXPECT_EQ(run.events("containment").at(1).at("guesses_left"), 14);
  server.run.signal(SIGTERM);
}

TEST(Containment, TheParentSeesAKill) {
  const Outcome run = containing().run(shell(fixture("leak_pointer").front() + " || echo $?"));
  EXPECT_EQ(run.out, "137\n") << run;
  EXPECT_EQ(run.status, 0);
}

TEST(Containment, AProgramThatDivergesByItselfIsNotRestartedForEver) {
  const Outcome run = containing().option("--restart-delay", "1ms").run(fixture("leak_pointer"));
  EXPECT_EQ(run.status, kDiverged);
  EXPECT_EQ(run.events("restart").size(), 5) << run;
}

TEST(Containment, GuessesAreLimitedAlsoIfTheyOnlyCrash) {
  ForkingServer server(containing().option("--contain-limit", "2"));
  const uint64_t first_layout = start_of_executable(latest_leader(server.run), "forking_server");
  server.port.ask("leak");
  server.port.ask("crash");
  EXPECT_TRUE(server.greets());
  EXPECT_THAT(server.run.so_far().events("restart"), testing::IsEmpty());
  server.port.ask("fault");
  await_events(server.run, "start", 2);
  EXPECT_TRUE(server.greets());
  EXPECT_NE(start_of_executable(latest_leader(server.run), "forking_server"), first_layout);
  EXPECT_THAT(stop(server.run).event_lines, HasSubstr("contain-limit"));
}

TEST(Containment, AForkingServerStandsAnExploitEachSecond) {
  // The default --contain-limit allows 16, and the next one restarts the set.
  constexpr int kGuessesPerSet = 17;
  ForkingServer server(containing());
  Crowd crowd(server.port, 4, "guest", "hello\r\n");
  const int attacks = attack_each_second(server.run, kGuessesPerSet, [&](pid_t leader) {
    EXPECT_EQ(server.port.ask(server.hijack(leader)), "");
  });
  crowd.stop();
  await_events(server.run, "divergence", attacks);
  RecordProperty("share", fmt::format("{} of {}", crowd.share_served(), crowd.served.load()));
  EXPECT_GE(crowd.share_served(), 0.99);
  EXPECT_EQ(crowd.refused, 0);
  stop(server.run);
}

class FaultyApache {
 public:
  explicit FaultyApache(const Tandem& tandem) : run(tandem.start(configured())) {
    site.await_server(run);
  }

  void hijack(pid_t victim) {
    uint64_t goal = 0;
    run.await("the module",
              [&] { return (goal = address_in(victim, module_, "create_marker")) != 0; });
    site.port().ask(fmt::format("GET /call?{:x} HTTP/1.0\r\n\r\n", goal), "done");
  }

  Site site;

 private:
  Command configured() {
    site.folder().write("call.lua",
                        fmt::format("function handle(r)\n"
                                    "  package.loadlib('{}', 'call_address')(r.args, '{}')\n"
                                    "  r:puts('done')\n"
                                    "  return apache2.OK\n"
                                    "end\n",
                                    module_, site.folder() / "marker"));
    site.define("MPM", "prefork");
    site.configure("apache.conf");
    return {"/usr/sbin/apache2", "-DFOREGROUND", "-f", site.configure("apache-faulty.conf")};
  }

  std::string module_ = site.folder().copy(built_file("fixtures/faulty_lua.so"));

 public:
  Background run;
};

TEST(Containment, TheExploitOfApacheWorksNatively) {
  FaultyApache apache(Tandem::native());
  EXPECT_EQ(apache.site.fetch(), apache.site.page());
  apache.hijack(apache.run.pid());
  EXPECT_TRUE(apache.site.folder().has("marker"));
  stop(apache.run);
}

TEST(Containment, ApachePreforkStandsAnExploitEachSecond) {
  FaultyApache apache(containing("server"));
  EXPECT_EQ(apache.site.fetch(), apache.site.page());
  Crowd crowd(apache.site.port(), 4, "GET / HTTP/1.0\r\n\r\n", apache.site.page());
  const int attacks =
      attack_each_second(apache.run, 1, [&](pid_t leader) { apache.hijack(leader); });
  crowd.stop();
  await_events(apache.run, "divergence", attacks);
  EXPECT_FALSE(apache.site.folder().has("marker"));
  RecordProperty("share", fmt::format("{} of {}", crowd.share_served(), crowd.served.load()));
  // How many are served depends on the machine, but not how many are lost.
  EXPECT_LE(crowd.cut_off, 4 * attacks);
  EXPECT_GE(crowd.share_served(), full_form() ? 0.99 : 0.5);
  EXPECT_EQ(crowd.refused, 0);
  const Outcome run = stop(apache.run);
  for (const auto& event : run.events("divergence")) EXPECT_EQ(event.at("assessment"), "attack");
}

TEST(Containment, ClientsWaitThroughAnyNumberOfRestarts) {
  FaultyRedis redis(containing());
  for (int attack = 0; attack < 8; ++attack) {
    EXPECT_EQ(redis.port.ask(FaultyRedis::kLeak), "");
    EXPECT_EQ(redis.port.ask("PING\r\n"), "+PONG\r\n");
  }
  const Outcome run = stop(redis.run);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.events("restart").back().at("delay_ms"), 100);
}

TEST(Containment, AGivenRestartLimitHoldsForClientsToo) {
  FaultyRedis redis(containing().option("--restart-limit", "1"));
  for (int attack = 0; attack < 2; ++attack) redis.port.ask(FaultyRedis::kLeak);
  EXPECT_EQ(redis.run.finish().status, kDiverged);
}

TEST(Containment, AServerThatIsNotTheFirstProcessComesBack) {
  for (const char* ending : {"; exit $?", " | cat", " --daemonize yes --pidfile pid"}) {
    const Port port;
    Background run = containing().start(
        shell("redis-server --bind 127.0.0.1 --save '' --port " + port.text() + ending));
    run.await("Redis", [&] { return port.ask("PING\r\n") == "+PONG\r\n"; });
    EXPECT_EQ(port.ask(FaultyRedis::kLeak), "");
    EXPECT_EQ(port.ask("PING\r\n"), "+PONG\r\n") << ending;
    port.ask("SHUTDOWN\r\n");
    EXPECT_EQ(run.finish().status, 0);
  }
}

TEST(Containment, WorkersThatReadFromNoClientCannotMakeAStopFinal) {
  Background run =
      containing()
          .option("--contain-limit", "1")
          .option("--restart-delay", "1ms")
          .start(shell("while :; do " + fixture("leak_pointer").front() + " || :; done"));
  await_events(run, "restart", 7);
  stop(run);
}

TEST(Containment, AUnixListenerIsHeldToo) {
  const Scratch folder;
  Background run = containing()
                       .option("--contain-limit", "0")
                       .start(fixture("forking_server", {folder / "socket"}));
  run.await_output("\n");
  const Outcome client =
      Tandem::native().in(folder).run({"python3", "-c",
                                       "import socket\n"
                                       "for request in (b'leak', b'guest'):\n"
                                       "  s = socket.socket(socket.AF_UNIX); s.connect('socket'); "
                                       "s.send(request); print(s.recv(99))"});
  EXPECT_EQ(client.out, "b''\nb'hello\\r\\n'\n") << client;
  EXPECT_EQ(stop(run).events("restart").size(), 1);
}

class BanUnder : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, BanUnder, testing::Values("guarded", "server"),
                         [](const auto& info) { return info.param; });

TEST_P(BanUnder, RedisServesOthersWithOneInterruption) {
  const Port metrics;
  FaultyRedis redis(containing(GetParam())
                        .option("--ban", "10m")
                        .option("--metrics", "127.0.0.1:" + metrics.text()));
  std::vector<std::jthread> attackers(4);
  for (std::jthread& attacker : attackers) {
    attacker = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested())
        EXPECT_EQ(Connection(redis.port, kAttacker).ask(FaultyRedis::kLeak), "");
    });
  }
  int failures = 0;
  int served = 0;
  steady_clock::duration longest{};
  auto served_at = steady_clock::now();
  for (const auto end = served_at + load_time() + 1s; steady_clock::now() < end;) {
    if (redis.port.ask("PING\r\n") != "+PONG\r\n") {
      ++failures;
      continue;
    }
    ++served;
    longest =
        std::max(longest, steady_clock::now() - std::exchange(served_at, steady_clock::now()));
  }
  attackers.clear();
  RecordProperty("longest_ms", static_cast<int>(longest / 1ms));
  EXPECT_LE(failures, 1);
  EXPECT_EQ(metric(metrics, "tandem_banned_addresses"), 1);
  // The flood does not keep Redis in its loop of accepts.
  EXPECT_THAT(metric(metrics, "tandem_banned_connections_total") / served,
              testing::AllOf(testing::Gt(0), testing::Lt(100)));
  EXPECT_EQ(metric(metrics, "tandem_divergences_by_assessment_total{assessment=\"address-leak\"}"),
            1);
  const Outcome run = stop(redis.run);
  EXPECT_EQ(run.events("restart").size(), 1) << run;
  EXPECT_EQ(run.events("ban").at(0).at("address"), kAttacker);
}

TEST_P(BanUnder, IsListedAndLifted) {
  const Scratch folder;
  const std::string control = folder / "control";
  ForkingServer server(containing(GetParam()).option("--ban", "1h").option("--control", control));
  Connection(server.port, kAttacker).ask(server.hijack(latest_leader(server.run)));
  EXPECT_FALSE(server.greets(kAttacker));
  EXPECT_TRUE(server.greets());
  EXPECT_THAT(run_tandem({"ctl", "bans", "--control", control}).out,
              testing::ContainsRegex("127.0.0.2 +(0:59:..|1:00:00) +1\n"));
  EXPECT_THAT(run_tandem({"status", "--control", control}).out, HasSubstr("banned address"));
  EXPECT_THAT(run_tandem({"ctl", "unban", "127.0.0.3", "--control", control}).err,
              HasSubstr("127.0.0.3 is not banned"));
  EXPECT_EQ(run_tandem({"ctl", "unban", kAttacker, "--control", control}).status, 0);
  EXPECT_TRUE(server.greets(kAttacker));
  stop(server.run);
}

TEST_P(BanUnder, LeavesNoServerBlockedThatHasPolled) {
  ForkingServer server(containing(GetParam()).option("--ban", "1h"), {"poll"});
  Connection(server.port, kAttacker).ask("leak");
  EXPECT_FALSE(server.greets(kAttacker));
  server.run.await_output("aborted\n");
  stop(server.run);
}

TEST(Ban, Expires) {
  ForkingServer server(containing().option("--ban", "200ms"));
  Connection(server.port, kAttacker).ask("leak");
  await_events(server.run, "ban", 1);
  server.run.await("the end of the ban", [&] { return server.greets(kAttacker); });
  stop(server.run);
}

TEST(Ban, SparesAProxy) {
  ForkingServer server(containing().option("--ban", "1h").option("--ban-except", "127.0.0.2/31"));
  Connection(server.port, kAttacker).ask("leak");
  EXPECT_TRUE(server.greets(kAttacker));
  Connection(server.port, "127.0.0.4").ask("leak");
  EXPECT_FALSE(server.greets("127.0.0.4"));
  stop(server.run);
}

TEST(Ban, SparesASubscriberWhoIsSentAnothersLeak) {
  FaultyRedis redis(containing().option("--ban", "1h"));
  const Connection subscriber(redis.port, "127.0.0.3");
  subscriber.ask("SUBSCRIBE news\r\n", ":1\r\n");
  Connection(redis.port, kAttacker)
      .ask("EVAL \"redis.call('PUBLISH', 'news', tostring({}))\" 0\r\n");
  await_events(redis.run, "restart", 1);
  EXPECT_EQ(Connection(redis.port, "127.0.0.3").ask("PING\r\n"), "+PONG\r\n");
  stop(redis.run);
}

TEST(Ban, SparesAClientWhoHasWaitedForAnothersLeak) {
  FaultyRedis redis(containing().option("--ban", "1h"));
  const Connection attacker(redis.port, kAttacker);
  attacker.ask("PING\r\n");
  const Connection worker(redis.port, "127.0.0.3");
  worker.ask("PING\r\nBLPOP jobs 0\r\n");
  attacker.ask("EVAL \"redis.call('LPUSH', 'jobs', tostring({}))\" 0\r\n");
  await_events(redis.run, "restart", 1);
  EXPECT_EQ(Connection(redis.port, "127.0.0.3").ask("PING\r\n"), "+PONG\r\n");
  stop(redis.run);
}

TEST(Ban, SparesTheClientOfARehearsal) {
  FaultyRedis redis(containing().option("--ban", "1h").option("--inject", "flip:1:write:30"));
  redis.run.await("the rehearsal", [&] { return redis.port.ask("PING\r\n").empty(); });
  redis.await_service();
  EXPECT_THAT(stop(redis.run).events("ban"), testing::IsEmpty());
}

TEST(Ban, SparesTheClientOfAReplicaThatWasKilled) {
  FaultyRedis redis(containing().option("--ban", "1h"));
  const Connection client(redis.port);
  client.ask("PING\r\n");
  kill(redis.run.replicas().back(), SIGKILL);
  await_events(redis.run, "restart", 1);
  redis.await_service();
  EXPECT_THAT(stop(redis.run).events("ban"), testing::IsEmpty());
}

TEST(Ban, NeverHitsTheSenderOfADatagramWhichWaitsThroughTheRestart) {
  const Port port;
  Background run = containing()
                       .option("--ban", "1h")
                       .start({"perl", "-MIO::Socket::INET", "-e",
                               fmt::format("$| = 1; my $s = IO::Socket::INET->new(LocalAddr => "
                                           "'127.0.0.1:{}', Proto => 'udp');"
                                           "print qq(ready\\n); $s->send($_ eq 'leak' ? \\$s . '' "
                                           ": 'hello') while $s->recv($_, 99);",
                                           port.number())});
  run.await_output("ready\n");
  const Outcome client = Tandem::native().run(
      {"python3", "-c",
       fmt::format("import socket\n"
                   "s = socket.socket(type=socket.SOCK_DGRAM); s.connect(('127.0.0.1', {}))\n"
                   "s.send(b'leak'); s.send(b'guest'); print(s.getsockname()[1], s.recv(99))",
                   port.number())});
  const Outcome outcome = stop(run);
  const std::string peer = outcome.events("divergence").at(0).at("suspects").at(0).at("peer");
  EXPECT_EQ("127.0.0.1:" + client.out, peer + " b'hello'\n");
  EXPECT_THAT(outcome.events("ban"), testing::IsEmpty());
}

}  // namespace
}  // namespace tandem::test
