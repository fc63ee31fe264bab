// A leader is killed at any moment, and its clients and its program notice nothing.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <future>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/recordings.h"
#include "tests/harness/servers.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

Tandem with_failover(const std::string& policy = "guarded", int replicas = 3) {
  return Tandem{}
      .option("--on-divergence", "failover")
      .policy(policy)
      .replicas(replicas)
      .time_limit(20s);
}

uint64_t draw_below(uint64_t limit) {
  static std::mt19937_64 generator(testing::UnitTest::GetInstance()->random_seed());
  return generator() % limit;
}

void await_failovers(Background& run, size_t count) {
  run.await("the failover", [&] { return run.so_far().events("failover").size() >= count; });
}

bool is_keeper(pid_t pid) { return name_of(pid) == "tandem-keeper"; }

pid_t any_process_of(pid_t first) {
  std::vector<pid_t> processes = children_of(first);
  std::erase_if(processes, std::not_fn(signals_its_end));
  processes.push_back(first);
  return processes.at(draw_below(processes.size()));
}

// `exchange` is repeated on another thread, while each leader but the last is killed in turn.
void kill_leaders_during(Background& server, const std::function<void()>& exchange) {
  std::atomic<long> exchanges = 0;
  std::atomic<bool> has_failed = false;
  std::jthread client([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && !(has_failed = testing::Test::HasFailure())) {
      exchange();
      ++exchanges;
    }
  });
  const auto await_progress = [&] {
    const long before = exchanges;
    server.await("more replies", [&] { return exchanges > before + 2 || has_failed; });
  };
  const std::vector<pid_t> replicas = server.replicas();
  for (size_t leader = 0; leader + 1 < replicas.size() && !has_failed; ++leader) {
    await_progress();
    const pid_t victim = any_process_of(replicas[leader]);
    std::this_thread::sleep_for(std::chrono::microseconds(draw_below(20'000)));
    kill(victim, draw_below(2) == 0 ? SIGKILL : SIGSEGV);
    await_failovers(server, leader + 1);
  }
  await_progress();
}

void expect_clean_stop(Background& server, int signal) {
  server.signal(signal);
  const Outcome run = server.finish();
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.events("failover").size(), 2U) << run;
}

// `request` makes the server add one to a counter, and `prefix` comes before the sum.
void count_through_failovers(Background& server, Site& site, const std::string& request,
                             const std::string& prefix) {
  const Connection connection(site.port());
  long expected = 0;
  kill_leaders_during(server, [&] {
    EXPECT_EQ(connection.ask(request), fmt::format("{}{}\r\n", prefix, ++expected));
  });
  expect_clean_stop(server, SIGTERM);
}

class Failover : public testing::TestWithParam<std::string> {
 protected:
  static void repeat(int full_rounds, const std::function<void(Site&)>& trial) {
    for (int round = 0; round < short_or_full(2, full_rounds) && !HasFailure(); ++round) {
      Site site;
      trial(site);
    }
  }

  static Background start(Site& site, const Command& command) {
    return with_failover(GetParam()).in(site.folder()).start(command);
  }

  // Small pages take the fastest routes, and a large file makes for short writes.
  static void download_through_failovers(Background& server, Site& site) {
    std::string large;
    while (large.size() < 3 << 20) large += std::to_string(large.size()) + "\n";
    site.folder().write("old/files/large", large += "the end\n");
    const std::string page = site.page().substr(0, 2000) + "the end\n";
    site.folder().write("old/files/small", page);
    site.await_server(server);
    std::optional<Connection> connection;
    long requests = 0;
    kill_leaders_during(server, [&] {
      if (requests % 500 == 0) connection.emplace(site.port());  // Before the server's own limit.
      const bool is_large = ++requests % 20 == 0;
      const std::string reply = connection->ask(
          fmt::format("GET /files/{} HTTP/1.1\r\nHost: test\r\n\r\n", is_large ? "large" : "small"),
          "the end\n");
      ASSERT_TRUE(reply.starts_with("HTTP/1.1 200 OK\r\n")) << reply.substr(0, 200);
      EXPECT_TRUE(reply.substr(reply.find("\r\n\r\n") + 4) == (is_large ? large : page))
          << reply.size() << " bytes";
    });
    connection.reset();
    expect_clean_stop(server, SIGINT);
  }
};

TEST_P(Failover, RedisCountsOn) {
  repeat(GetParam() == "guarded" ? 200 : 30, [](Site& site) {
    Background server = start(site, servers::redis(site));
    server.await("Redis", [&] { return site.port().ask("PING\r\n") == "+PONG\r\n"; });
    count_through_failovers(server, site, "INCR counter\r\n", ":");
  });
}

TEST_P(Failover, MemcachedCountsOn) {
  repeat(30, [](Site& site) {
    Background server = start(site, servers::memcached(site));
    site.await_server(server);
    ASSERT_EQ(site.port().ask("set counter 0 0 1\r\n0\r\n"), "STORED\r\n");
    count_through_failovers(server, site, "incr counter 1\r\n", "");
  });
}

TEST_P(Failover, LighttpdFinishesDownloads) {
  repeat(30, [](Site& site) {
    Background server = start(site, servers::lighttpd(site));
    download_through_failovers(server, site);
  });
}

TEST_P(Failover, NginxFinishesDownloads) {
  repeat(30, [](Site& site) {
    Background server = start(site, servers::nginx(site));
    download_through_failovers(server, site);
  });
}

// The leader is all but always in a send here, and its client takes less than was promised.
TEST_P(Failover, LosesAndRepeatsNothingOfAFlood) {
  repeat(100, [](Site& site) {
    Background server = start(site, fixture("flood", {site.port().text()}));
    server.await_output("ready\n");
    std::optional<Connection> client(site.port());
    std::string all;
    long number = 0;
    kill_leaders_during(server, [&] {
      std::string lines;
      for (int line = 0; line < 200; ++line) lines += fmt::format("{:1000}\n", number++);
      EXPECT_TRUE(client->ask("more", lines.substr(lines.size() - 20)) == lines) << number;
      all += lines;
    });
    client.reset();
    const Outcome run = server.finish();
    EXPECT_EQ(run.out, "ready\nok\n") << run;
    EXPECT_TRUE(site.folder().read("journal") == all);
  });
}

TEST_P(Failover, KeepsAllThatAProcessOwns) {
  auto run = with_failover(GetParam()).start(fixture("inherit"));
  const std::vector<pid_t> replicas = run.replicas();
  for (size_t round = 0; round < 2; ++round) {
    run.await_output(fmt::format("round {}\n", round));
    kill(replicas[round], SIGKILL);
    await_failovers(run, round + 1);
    run.send("\n");
  }
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.out, "round 0\nround 1\nround 2\nok\n") << outcome;
  EXPECT_EQ(outcome.status, 0);
}

// Some die alone, and some together or while they take over.
Outcome expect_to_survive_deaths(const Tandem& tandem) {
  auto run = tandem.start(fixture("churn"));
  run.await_output("1\n");
  std::vector<pid_t> replicas = run.replicas();
  while (replicas.size() > 1) {
    std::this_thread::sleep_for(std::chrono::microseconds(draw_below(1 << (10 + draw_below(7)))));
    const auto victim = replicas.begin() + (draw_below(4) == 0 ? 1 : 0);
    kill(*victim, SIGKILL);
    replicas.erase(victim);
  }
  run.await("the evictions", [&] { return run.so_far().events("eviction").size() == 3; });
  Outcome outcome = run.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  std::string counted;
  for (int line = 0; counted.size() < outcome.out.size(); ++line)
    counted += fmt::format("{}\n", line);
  EXPECT_EQ(outcome.out, counted);
  return outcome;
}

TEST_P(Failover, SurvivesDeathsAtAnyMoment) {
  for (int round = 0; round < short_or_full(3, 100) && !HasFailure(); ++round)
    expect_to_survive_deaths(with_failover(GetParam(), 4));
}

TEST_P(Failover, IsRecordedWhole) {
  for (int round = 0; round < short_or_full(1, 30) && !HasFailure(); ++round) {
    const Recording recording;
    const Outcome run =
        expect_to_survive_deaths(with_failover(GetParam(), 4).option("--record", recording.path()));
    const Outcome again = recording.replay();
    EXPECT_EQ(again.status, 0) << again;
    EXPECT_EQ(again.out, run.out) << again.err;
  }
}

INSTANTIATE_TEST_SUITE_P(Presets, Failover, testing::Values("guarded", "server", "fast"),
                         CaseName{});

TEST(FailoverFixture, PassesNatively) {
  EXPECT_EQ(Tandem::native().run(fixture("inherit"), "\n").out, "round 0\nround 1\nok\n");
  EXPECT_EQ(Tandem::native().run(fixture("trap_loop"), "\n").out, "ready\nok\n");
}

TEST(Succession, LetsNginxReloadAfterwards) {
  Site site;
  auto server = with_failover("server").in(site.folder()).start(servers::nginx(site));
  server.await("the page", [&] { return site.fetch() == site.page(); });
  kill(server.replicas().front(), SIGKILL);
  await_failovers(server, 1);
  site.reconfigure();
  server.signal(SIGHUP);
  server.await("the new page", [&] { return site.fetch() == site.page(); });
  server.signal(SIGQUIT);
  EXPECT_EQ(server.finish().status, 0);
}

TEST(Succession, CarriesAScriptThatStartsPrograms) {
  for (int round = 0; round < short_or_full(1, 30) && !HasFailure(); ++round) {
    auto run = with_failover("fast").start(
        shell("for n in {1..8}; do seq $n | sort -rn | sed -n 1p; done; read || true"));
    run.await_output("1\n");
    const std::vector<pid_t> replicas = run.replicas();
    for (size_t leader = 0; leader < 2; ++leader) {
      std::this_thread::sleep_for(std::chrono::microseconds(draw_below(50'000)));
      kill(replicas[leader], SIGKILL);
      await_failovers(run, leader + 1);
    }
    const Outcome outcome = run.finish();
    EXPECT_EQ(outcome.out, "1\n2\n3\n4\n5\n6\n7\n8\n") << outcome;
  }
}

// Some of the kills come between a trap and the stop that would have told of it.
TEST(Succession, LeavesTheLeadersLastTrapBehind) {
  constexpr int kReplicas = 8;
  for (int round = 0; round < short_or_full(10, 100) && !HasFailure(); ++round) {
    auto run = with_failover("fast", kReplicas).start(fixture("trap_loop"));
    run.await_output("ready\n");
    const std::vector<pid_t> replicas = run.replicas();
    for (size_t leader = 0; leader + 1 < kReplicas; ++leader) {
      std::this_thread::sleep_for(std::chrono::microseconds(draw_below(2'000)));
      kill(replicas[leader], SIGKILL);
      await_failovers(run, leader + 1);
    }
    run.send("\n");
    const Outcome outcome = run.finish();
    EXPECT_EQ(outcome.out, "ready\nok\n") << outcome;
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("SIGTRAP")));
  }
}

TEST(Succession, CarriesApacheAndGo) {
  Site apache;
  Site go;
  const std::vector<std::pair<Site*, Command>> cases{
      {&apache, servers::apache(apache)},
      {&go, fixture("go_server", {go.port().text(), go.folder() / "old"})}};
  for (int round = 0; round < short_or_full(1, 10) && !HasFailure(); ++round) {
    for (const auto& [site, command] : cases) {
      auto server = with_failover("server").in(site->folder()).start(command);
      server.await("the page", [own = site] { return own->fetch() == own->page(); });
      kill_leaders_during(server, [own = site] {
        EXPECT_THAT(own->port().ask("GET / HTTP/1.0\r\n\r\n", own->page()),
                    testing::EndsWith(own->page()));
      });
      expect_clean_stop(server, SIGTERM);
    }
  }
}

TEST(Succession, NeedsNoRoot) {
  auto run = with_failover().unprivileged().start(fixture("inherit"));
  run.await_output("round 0\n");
  kill(run.replicas().front(), SIGKILL);
  await_failovers(run, 1);
  run.send("\n");
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.out, "round 0\nround 1\nok\n") << outcome;
}

TEST(Succession, ReachesAParentThatWaitsInVfork) {
  auto run = with_failover().start(fixture("inherit", {"vfork"}));
  run.await_output("in vfork\n");
  kill(run.replicas().front(), SIGKILL);
  await_failovers(run, 1);
  run.send("\n");
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.out, "in vfork\nround 0\nok\n") << outcome;
}

// A child that is killed just as ghumvee resumes it dies without a stop, so its parent can reap it.
TEST(Succession, HidesTheDeathOfAChildFromItsParent) {
  for (int round = 0; round < short_or_full(10, 100) && !HasFailure(); ++round) {
    const Outcome run = with_failover("guarded", 8).run(fixture("outlive_kills", {"2"}));
    EXPECT_EQ(run.out, "ok\n") << run;
    EXPECT_GE(run.events("failover").size(), 2U) << run;
  }
}

TEST(Succession, OutlastsTheKeeper) {
  auto run = with_failover().start(shell("echo ready; read a; echo $a; read b; echo $b"));
  run.await_output("ready\n");
  const pid_t leader = run.replicas().front();
  const pid_t keeper = children_of(leader).at(0);
  ASSERT_TRUE(is_keeper(keeper));
  kill(keeper, SIGKILL);
  run.await("its end", [&] { return !is_running(keeper); });
  run.send("one\n");
  run.await("another", [&] { return children_of(leader).size() == 2; });
  run.await_output("one\n");
  kill(leader, SIGKILL);
  run.send("two\n");
  EXPECT_EQ(run.finish().out, "ready\none\ntwo\n");
}

TEST(Succession, EndsAsTheProgramWouldWithTheLastReplica) {
  auto run = with_failover("guarded", 2).start(shell("echo ready; read line"));
  run.await_output("ready\n");
  const std::vector<pid_t> replicas = run.replicas();
  kill(replicas[0], SIGKILL);
  await_failovers(run, 1);
  kill(replicas[1], SIGKILL);
  EXPECT_EQ(run.finish().status, 128 + SIGKILL);
}

TEST(Succession, IsNotForTheProgramsOwnKills) {
  const Outcome run =
      with_failover().run(shell("set +e; sleep 60 & kill -KILL $!; wait $!; echo $?; "
                                "timeout -s KILL 0.1 sleep 60; echo $?; "
                                "kill -KILL $$"));
  EXPECT_EQ(run.out, "137\n137\n");
  EXPECT_EQ(run.status, 128 + SIGKILL);
  EXPECT_TRUE(run.events("eviction").empty()) << run;
}

TEST(Succession, IsSaidToBeNoDefence) {
  const Outcome run = with_failover().run({"true"});
  EXPECT_THAT(run.events("start").at(0).value("caveat", ""), HasSubstr("not security"));
  EXPECT_EQ(run.err, "");
}

}  // namespace
}  // namespace tandem::test
