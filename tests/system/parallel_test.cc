// --threads parallel, independent processes and tandem.h.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "broker/clock_table.h"
#include "tests/harness/names.h"
#include "tests/harness/servers.h"

namespace tandem::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Tandem in_parallel() { return Tandem{}.option("--threads", "parallel"); }

// Policies and numbers of replicas take turns.
Tandem in_parallel(int round) {
  const std::array policies{"guarded", "fast", "server", "strict", "socket-rw"};
  return in_parallel().policy(policies.at(round % policies.size())).replicas(2 + round % 2);
}

bool had_spurious_steps(const Outcome& run) {
  return std::ranges::any_of(run.events("warning"), [](const nlohmann::json& warning) {
    return warning.at("code") == "spurious-steps";
  });
}

struct OrderedCase {
  std::string name;
  std::string last_line = "ok\n";
  Command arguments{};
};

using Ordered = testing::TestWithParam<OrderedCase>;

// The tolerance of spurious steps must not be what gets them through.
TEST_P(Ordered, FollowersRepeatEveryStep) {
  const auto& [name, last_line, arguments] = GetParam();
  for (int round = 0; round < short_or_full(5, 200); ++round) {
    const auto run = in_parallel(round).run(fixture(name, arguments));
    ASSERT_EQ(run.status, 0) << "in round " << round << ": " << run;
    ASSERT_THAT(run.out, EndsWith(last_line));
    ASSERT_FALSE(had_spurious_steps(run)) << "in round " << round << ": " << run;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Parallel, Ordered,
    testing::Values(OrderedCase{"counter", "total 120\n"}, OrderedCase{"printers"},
                    OrderedCase{"thread_pool", "total 20100\n"}, OrderedCase{"every_lock"},
                    OrderedCase{"shared_heap"}, OrderedCase{"pipe_messages"},
                    OrderedCase{"signal_at_lock"}, OrderedCase{"busy_exit"},
                    OrderedCase{"lock_tree"}, OrderedCase{"lock_free", "ok\n", {"annotated"}}),
    CaseName{});

using AsSerial = testing::TestWithParam<std::string>;

TEST_P(AsSerial, Passes) {
  for (int round = 0; round < short_or_full(2, 20); ++round) {
    const auto run = in_parallel(round).run(fixture(GetParam()));
    ASSERT_EQ(run.status, 0) << "in round " << round << ": " << run;
    ASSERT_EQ(run.out, "ok\n");
  }
}

INSTANTIATE_TEST_SUITE_P(Parallel, AsSerial,
                         testing::Values("exec_from_thread", "fork_from_thread", "robust_mutex",
                                         "signal_threads", "spawn", "thread_arenas",
                                         "thread_basics", "thread_blocking_io", "thread_cancel",
                                         "thread_exits", "thread_waits"),
                         CaseName{});

TEST(Parallel, ThreadsRunAtOnceAndUnrelatedLocksDoNotWait) {
  const auto run = in_parallel().run(fixture("side_by_side"));
  EXPECT_EQ(run.status, 0) << run;
  const auto serial = Tandem{}.option("--stall-timeout", "100ms").run(fixture("side_by_side"));
  EXPECT_THAT(serial.err, HasSubstr("stalled"));
}

TEST(Parallel, ExceptionsAndCancellationUnwindThroughLockFunctions) {
  const auto run = in_parallel().run(fixture("unwinding"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "caught\nunwound\n");
}

TEST(Parallel, SpuriousCallsAreTolerated) {
  int rounds_with_any = 0;
  for (int round = 0; round < short_or_full(10, 200); ++round) {
    const auto run = in_parallel().replicas(2 + round % 2).run(fixture("spurious_calls"));
    ASSERT_EQ(run.status, 0) << "in round " << round << ": " << run;
    rounds_with_any += had_spurious_steps(run) ? 1 : 0;
  }
  EXPECT_GT(rounds_with_any, 0);
}

TEST(Parallel, AThreadMayPollAFlag) {
  for (int round = 0; round < short_or_full(4, 200); ++round) {
    const auto run = in_parallel().replicas(2 + round % 2).run(fixture("polled_flag"));
    ASSERT_EQ(run.status, 0) << "in round " << round << ": " << run;
  }
}

TEST(Parallel, LockFreeCodeDivergesAndTheReportSaysWhy) {
  Outcome run;
  for (int round = 0; round < 20 && run.status == 0; ++round)
    run = in_parallel().replicas(3).run(fixture("lock_free"));
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_THAT(run.err, HasSubstr("data race"));
  EXPECT_EQ(run.events("divergence").at(0).at("may_be_race"), true);
  EXPECT_THAT(run.err, HasSubstr("--threads serial"));
}

TEST(Parallel, ALeakFromAThreadNeverLeaves) {
  for (const char* policy : {"strict", "guarded", "server"}) {
    const auto run = in_parallel().policy(policy).run(fixture("thread_leak"));
    EXPECT_EQ(run.status, kDiverged) << policy << ": " << run;
    EXPECT_EQ(run.out, "");
  }
}

TEST(Parallel, AnExitWaitsUntilTheOtherThreadsCallsAreChecked) {
  for (int round = 0; round < short_or_full(6, 200); ++round) {
    const auto run = in_parallel().policy("fast").run(fixture("thread_leak", {"exit"}));
    ASSERT_EQ(run.status, kDiverged) << "in round " << round << ": " << run;
  }
}

TEST(Parallel, AnAuditGoesOnWithTheFollower) {
  const auto run =
      in_parallel().option("--on-divergence", "audit").run(fixture("thread_leak", {"exit"}));
  EXPECT_EQ(run.out.size(), sizeof(void*)) << run;
  EXPECT_EQ(run.events("divergence").size(), 1) << run;
  EXPECT_EQ(run.events("eviction").size(), 0) << run;
}

TEST(Parallel, WhatNeedsOneStreamIsRefusedAtStart) {
  const std::vector<std::pair<std::string, std::string>> options{
      {"--record", "file"},   {"--observer", "echo"},      {"--variant", "/bin/echo"},
      {"--layout", "kernel"}, {"--on-divergence", "vote"}, {"--on-divergence", "failover"}};
  for (const auto& [name, value] : options) {
    const auto run = in_parallel().replicas(3).option(name, value).run({"echo", "ran"});
    EXPECT_EQ(run.status, kOwnError) << run;
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(run.err, HasSubstr(name));
    EXPECT_THAT(run.err, HasSubstr("--threads serial"));
  }
}

TEST(Parallel, OnlyTheLeaderCanWriteToTheLanes) {
  auto run = in_parallel().start({"cat"});
  run.send("up\n");
  run.await_output("up");
  const auto writable_rings = [](pid_t pid) {
    std::istringstream maps(read_file("/proc/" + std::to_string(pid) + "/maps"));
    int count = 0;
    for (std::string span, access, offset, rest;
         maps >> span >> access >> offset && getline(maps, rest);) {
      const bool is_ring = rest.find("tandem-domain") != std::string::npos &&
                           std::stoull(offset, nullptr, 16) >= broker::lanes::ring(0);
      count += is_ring && access[1] == 'w' ? 1 : 0;
    }
    return count;
  };
  EXPECT_EQ(writable_rings(run.replicas().at(0)), 1);
  EXPECT_EQ(writable_rings(run.replicas().at(1)), 0);
  EXPECT_EQ(run.finish().status, 0);
}

TEST(Parallel, RedTeamScenariosEndAsTheyExpect) {
  Command command{built_file("bin/tandem"), "redteam", "--threads", "parallel"};
  if (!full_form()) command.insert(command.end(), {"-p", "guarded"});
  const auto run = Tandem::native().time_limit(600s).run(command);
  EXPECT_EQ(run.status, 0) << run;
}

TEST(Annotations, DoNothingOutsideTandem) {
  EXPECT_EQ(Tandem::native().run(fixture("lock_free", {"annotated"})).out, "ok\n");
  for (const char* annotation : {"replicate", "confirm"}) {
    const auto run = Tandem::native().run(fixture("annotations", {annotation}));
    EXPECT_EQ(run.status, 0) << run;
    EXPECT_EQ(run.out.size(), sizeof(void*));
  }
}

TEST(Annotations, AReplicatedBufferIsTheLeadersEverywhere) {
  for (const char* threads : {"serial", "parallel"}) {
    for (const char* policy : {"strict", "guarded", "fast"}) {
      const auto tandem = Tandem{}.option("--threads", threads).policy(policy);
      const auto run = tandem.run(fixture("annotations", {"replicate"}));
      EXPECT_EQ(run.status, 0) << threads << ", " << policy << ": " << run;
      EXPECT_EQ(run.out.size(), sizeof(void*));
      EXPECT_NE(run.out, std::string(sizeof(void*), '\0'));
    }
  }
}

TEST(Annotations, AConfirmedCallWaitsForTheFollowers) {
  for (const char* threads : {"serial", "parallel"}) {
    const auto tandem = Tandem{}.option("--threads", threads).policy("fast");
    const auto confirmed = tandem.run(fixture("annotations", {"confirm"}));
    EXPECT_EQ(confirmed.status, kDiverged) << confirmed;
    EXPECT_EQ(confirmed.out, "");
    EXPECT_THAT(tandem.run(fixture("annotations", {"none"})).err, HasSubstr("is relaxed"));
  }
}

TEST(IndependentProcesses, RunAtOnce) {
  const Command command = fixture("side_by_side", {"processes"});
  const auto run = Tandem{}.option("--processes", "independent").run(command);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(Tandem{}.option("--stall-timeout", "100ms").run(command).err, HasSubstr("stalled"));
}

// Each command runs again and again until the time for load is over.
struct ToolCase {
  std::string name;
  std::string command;
};

using ParallelTool = testing::TestWithParam<ToolCase>;

TEST_P(ParallelTool, WritesWhatItWritesNatively) {
  const Scratch folder;
  const std::string lines = std::to_string(short_or_full(300'000, 3'000'000));
  const auto prepare =
      shell("seq " + lines + " | rev > lines; " + GetParam().command + " > native");
  ASSERT_EQ(Tandem::native().in(folder).run(prepare).status, 0);

  const auto end = std::chrono::steady_clock::now() + (full_form() ? load_time() : 0s);
  int round = 0;
  do {
    const auto run = in_parallel(round++).in(folder).time_limit(300s).run(
        shell("exec " + GetParam().command + " > replicated"));
    ASSERT_EQ(run.status, 0) << "in round " << round << ": " << run;
    ASSERT_THAT(run.err, IsEmpty());
    ASSERT_TRUE(folder.read("replicated") == folder.read("native"));
  } while (std::chrono::steady_clock::now() < end);
}

INSTANTIATE_TEST_SUITE_P(Parallel, ParallelTool,
                         testing::Values(ToolCase{"pigz", "pigz -p4 -c lines"},
                                         ToolCase{"xz", "xz -T2 -1 --block-size=256KiB -c lines"},
                                         ToolCase{"sort", "sort --parallel=2 -S 100M lines"}),
                         CaseName{});

class ParallelServer : public testing::TestWithParam<std::string> {
 protected:
  static void stop(Background& server, int signal) {
    server.signal(signal);
    const auto run = server.finish();
    EXPECT_EQ(run.status, 0) << run;
    EXPECT_THAT(run.err, Not(HasSubstr("tandem:")));
  }

  Site site;
  Tandem tandem = in_parallel().policy(GetParam()).in(site.folder());
};

TEST_P(ParallelServer, Memcached) {
  auto server = tandem.start(servers::memcached(site));
  site.await_server(server);
  site.load("memcached");
  EXPECT_THAT(site.port().ask("stats\r\n", "END\r\n"), HasSubstr("STAT threads 4\r\n"));
  stop(server, SIGTERM);
}

TEST_P(ParallelServer, NginxWithIndependentWorkers) {
  auto server =
      tandem.config(site.folder().write("tandem.yaml", "version: 1\nprocesses: independent\n"))
          .start(servers::nginx(site));
  site.await_server(server);
  server.await("the page", [&] { return site.fetch() == site.page(); });
  site.load_http();
  site.reconfigure();
  server.signal(SIGHUP);
  server.await("the new page", [&] { return site.fetch() == site.page(); });
  stop(server, SIGQUIT);
}

INSTANTIATE_TEST_SUITE_P(Short, ParallelServer, testing::Values("server"), CaseName{});
INSTANTIATE_TEST_SUITE_P(Long, ParallelServer, testing::Values("guarded", "fast"), CaseName{});

}  // namespace
}  // namespace tandem::test
