// The courier is confined and out of sight, and what it has promised is kept or ends the run.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "broker/hidden_layout.h"
#include "ghumvee/platform/base/read_file.h"
#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

const std::vector<std::string> kAllPresets{"strict",       "base",      "nonsocket-ro",
                                           "nonsocket-rw", "socket-ro", "socket-rw",
                                           "guarded",      "server",    "fast"};

std::vector<pid_t> couriers_of(pid_t leader) {
  std::vector<pid_t> children = children_of(leader);
  std::erase_if(children, [](pid_t child) { return name_of(child) != "tandem-courier"; });
  return children;
}

long calls_on(const Outcome& run, const std::string& route) {
  return run.stats().at("calls").at(route);
}

struct Redis {
  explicit Redis(Tandem tandem) : server(tandem.in(site.folder()).start(servers::redis(site))) {
    server.await("Redis", [&] { return site.port().ask("PING\r\n") == "+PONG\r\n"; });
  }
  [[nodiscard]] pid_t courier() { return couriers_of(server.replicas().front()).at(0); }

  Site site;
  Background server;
};

class EveryPreset : public testing::TestWithParam<std::string> {
 protected:
  static Tandem tandem() { return Tandem{}.policy(GetParam()).time_limit(30s); }
};

TEST_P(EveryPreset, KeepsItsPromises) {
  for (const char* name : {"narrow_peer", "failed_append", "direct_append", "number_after_close",
                           "vfork_with_output", "lingering_close", "reset_peer"}) {
    const Outcome run = tandem().run(fixture(name));
    EXPECT_EQ(run.out, Tandem::native().run(fixture(name)).out) << name << ": " << run;
  }
}

// With such segments the kernel charges a socket several times what it sends.
TEST_P(EveryPreset, ServesOthersWhileClientsWithTinyWindowsReadNothing) {
  Redis redis(tandem());
  const Connection good(redis.site.port());
  good.ask("SETRANGE k 60000 x\r\n");
  std::vector<Connection> stalled;
  for (int client = 0; client < 40; ++client)
    stalled.emplace_back(redis.site.port(), Connection::Window::Tiny).tell("GETRANGE k 0 3000\r\n");
  for (size_t client = 0; client < stalled.size(); ++client) {
    stalled[client].tell(fmt::format("GETRANGE k 0 {}\r\nPING\r\n", 8000 + 1000 * client));
    ASSERT_EQ(good.ask("PING\r\n"), "+PONG\r\n");
  }
  EXPECT_GT(stalled.back().ask("", "+PONG\r\n").size(), 3000 + 47'000);
  redis.server.signal(SIGTERM);
  EXPECT_EQ(redis.server.finish().status, 0);
}

TEST_P(EveryPreset, EndsAReplyWhoseFileShrinks) {
  Site site;
  const std::string page = std::string(30'000, 'a') + "end";
  site.folder().write("old/files/page", page);
  auto server = tandem().in(site.folder()).start(servers::nginx(site));
  site.await_server(server);
  const std::jthread rewriter([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms))
      std::ofstream(site.folder() / "old/files/page") << page;
  });
  std::optional<Connection> client;
  for (int request = 0; request < short_or_full(300, 10'000); ++request) {
    if (!client || request % 500 == 0) client.emplace(site.port());
    client->tell("GET /files/page HTTP/1.1\r\nHost: test\r\n\r\n");
    const std::optional<std::string> body = client->read_http_body();
    ASSERT_TRUE(body || client->has_ended()) << "a reply neither ended nor was closed";
    if (!body) client.reset();
  }
}

// Redis refuses writes once its log has failed. All that it has acknowledged must be in that log.
TEST_P(EveryPreset, LetsRedisAcknowledgeOnlyWhatFitsTheDisk) {
  if (Tandem::native().run(shell("unshare -Urm mount -t tmpfs none /tmp")).status != 0)
    GTEST_SKIP() << "this user cannot mount a small disk";
  Site site;
  const std::string script = fmt::format(
      "mkdir disk; mount -t tmpfs -o size=256k none disk; {} run -p {} -- redis-server {} --dir "
      "disk "
      "--appendfsync no & read; cat disk/appendonlydir/*.aof > log; kill -KILL $!",
      built_file("bin/tandem"), GetParam(), site.configure("redis.conf"));
  auto server = Tandem::native().in(site.folder()).start({"unshare", "-Urm", "bash", "-c", script});
  server.await("Redis", [&] { return site.port().ask("PING\r\n") == "+PONG\r\n"; });
  const Connection client(site.port());
  const auto set = [&](int key) {
    return client.ask(fmt::format("SET key{} {}\r\n", key, std::string(2000, 'v')));
  };
  int acknowledged = 0;
  while (acknowledged < 1000 && set(acknowledged) == "+OK\r\n") ++acknowledged;
  EXPECT_THAT(set(0), HasSubstr("No space left"));
  server.send("\n");
  server.finish();
  // Natively too, Redis answers the one command whose entry has failed.
  const std::string log = site.folder().read("log");
  EXPECT_EQ(count_of(std::string(2000, 'v') + "\r\n", log), acknowledged - 1);
  EXPECT_TRUE(log.ends_with("v\r\n"));
}

INSTANTIATE_TEST_SUITE_P(Promises, EveryPreset, testing::ValuesIn(kAllPresets), CaseName{});

TEST(Courier, WorksWithVotesThreadsAndNoRoot) {
  for (const char* name : {"narrow_peer", "lingering_close", "sender_identity"}) {
    for (const Tandem& tandem :
         {Tandem{}.unprivileged(), Tandem{}.replicas(1), Tandem{}.option("--threads", "parallel"),
          Tandem{}.replicas(3).option("--on-divergence", "vote")}) {
      const Outcome run = tandem.run(fixture(name));
      EXPECT_EQ(run.out, "ok\n") << name << ": " << run;
    }
  }
}

// The leader would otherwise read the next request before its wrong reply is noticed.
TEST(Courier, LetsABusyLeaderBeOutvotedUnderTheDefault) {
  Site site;
  auto server = Tandem{}
                    .replicas(3)
                    .option("--on-divergence", "vote")
                    .option("--inject", "flip:0:writev:200")
                    .in(site.folder())
                    .start(servers::lighttpd(site));
  site.await_server(server);
  site.load_http();
  server.signal(SIGTERM);
  const Outcome run = server.finish();
  EXPECT_EQ(run.events("failover").size(), 1U) << run;
  EXPECT_NE(run.status, kDiverged) << run;
}

TEST(Courier, FollowsItsProcessIntoAJailAndOutOfRoot) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const Outcome run = Tandem{}.run(fixture("jailed_server"));
  EXPECT_EQ(run.out, "ok\n") << run;
  EXPECT_GT(calls_on(run, "deferred"), 0);
}

TEST(Courier, CarriesWhatARuleLetsPass) {
  const Outcome run = Tandem{}
                          .replicas(1)
                          .option("--variant", fixture("stories_follower").front())
                          .option("--rules", source_file("tests/fixtures/variants/coalesced.rules"))
                          .run(fixture("stories", {"writes_of_a_server"}));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "hello, world\nhello, world\nok\n");
  EXPECT_GE(calls_on(run, "confirm") + calls_on(run, "deferred"), 3);
}

TEST(Courier, IsFollowedByAnObserver) {
  const Outcome run =
      Tandem{}.option("--observer", fixture("narrow_peer").front()).run(fixture("narrow_peer"));
  EXPECT_EQ(run.out, "ok\n") << run;
  EXPECT_GT(calls_on(run, "deferred"), 0);
  EXPECT_THAT(run.events("observer"), IsEmpty());
}

TEST(Courier, IsRecordedAndReplayed) {
  const Recording recording;
  const Outcome run = recording.recorder().run(fixture("narrow_peer"));
  ASSERT_EQ(run.out, "ok\n") << run;
  EXPECT_GT(calls_on(run, "deferred"), 0);
  const Outcome again = recording.replay();
  EXPECT_EQ(again.status, 0) << again;
}

TEST(Courier, ComesOnlyAfterAProcessHasWrittenSeveralTimes) {
  auto run = Tandem{}.start(shell("echo one; read; for n in {1..40}; do echo $n; done; read || :"));
  run.await_output("one\n");
  EXPECT_THAT(couriers_of(run.replicas().front()), IsEmpty());
  run.send("\n");
  run.await_output("40\n");
  EXPECT_EQ(couriers_of(run.replicas().front()).size(), 1);
  EXPECT_EQ(run.finish().status, 0);
}

TEST(Courier, LeavesLockstepToAPolicyThatNamesIt) {
  const Scratch folder;
  folder.write("own.yaml",
               "version: 1\nextends: guarded\nrules:\n"
               "  - {classes: [write], calls: [setsockopt, shutdown, close], route: lockstep}\n");
  const Outcome run = Tandem{}.policy(folder / "own.yaml").run(fixture("narrow_peer"));
  EXPECT_EQ(run.out, "ok\n") << run;
  EXPECT_EQ(calls_on(run, "deferred") + calls_on(run, "confirm"), 0);
}

TEST(Courier, HasNothingOfTheLeadersButThePostAndAFilterMore) {
  Redis redis{Tandem{}};
  const pid_t courier = redis.courier();
  for (const Mapping& mapping : mappings_of(courier)) {
    const bool is_hand_overs = mapping.name.starts_with("/memfd:tandem-domain") &&
                               mapping.end - mapping.start == broker::kPageBytes;
    EXPECT_TRUE(mapping.name.starts_with("/memfd:tandem-post") || is_hand_overs ||
                mapping.name == "[vsyscall]" ||
                (mapping.name.empty() && mapping.end - mapping.start <= broker::kCourierImage.size))
        << mapping.name;
  }
  const auto filters = [](pid_t pid) {
    return read_field(fmt::format("/proc/{}/status", pid), "Seccomp_filters").value();
  };
  EXPECT_EQ(filters(courier), filters(redis.server.replicas().front()) + 1);
}

std::string bytes_of(pid_t pid, const Mapping& mapping) {
  std::string bytes(mapping.end - mapping.start, '\0');
  const iovec own{bytes.data(), bytes.size()};
  const iovec theirs{reinterpret_cast<void*>(mapping.start), bytes.size()};
  bytes.resize(std::max<ssize_t>(process_vm_readv(pid, &own, 1, &theirs, 1, 0), 0));
  return bytes;
}

// In the courier's settings, the token comes just before the address of the post.
std::string token_of(pid_t courier) {
  const std::vector<Mapping> mappings = mappings_of(courier);
  const uint64_t start = mappings.at(1).start;  // The page of hand-overs lies below it.
  const std::string post(reinterpret_cast<const char*>(&start), sizeof(uint64_t));
  for (const Mapping& mapping : mappings) {
    const std::string bytes = bytes_of(courier, mapping);
    const size_t at = bytes.find(post);
    if (at != std::string::npos) return bytes.substr(at - sizeof(uint64_t), sizeof(uint64_t));
  }
  throw std::runtime_error("the courier has no settings");
}

TEST(Courier, HasATokenThatNoReplicaHolds) {
  Redis redis{Tandem{}};
  const std::string token = token_of(redis.courier());
  for (const pid_t replica : redis.server.replicas()) {
    for (const Mapping& mapping : mappings_of(replica)) {
      if (mapping.end - mapping.start > 64 * broker::kMiB) continue;  // A mere reservation.
      EXPECT_EQ(bytes_of(replica, mapping).find(token), std::string::npos) << mapping.name;
    }
  }
}

TEST(Courier, TakesTheReplicasWithIt) {
  for (const char* mode : {"stop", "failover"}) {
    Redis redis(Tandem{}.option("--on-divergence", mode));
    kill(redis.courier(), SIGSTOP);
    EXPECT_EQ(redis.site.port().ask("PING\r\n"), "+PONG\r\n");
    kill(redis.courier(), SIGKILL);
    const Outcome run = redis.server.finish();
    EXPECT_EQ(run.status, kOwnError) << run;
    EXPECT_THAT(run.err, HasSubstr("the courier of process"));
  }
}

// A limit that only the courier has stands for a disk that fills all at once.
TEST(Courier, StopsTheRunBeforeALostAppendIsAcknowledged) {
  Redis redis{Tandem{}};
  const Connection client(redis.site.port());
  ASSERT_EQ(client.ask("SET first 1\r\n"), "+OK\r\n");
  const rlimit nothing{};
  ASSERT_EQ(prlimit(redis.courier(), RLIMIT_FSIZE, &nothing, nullptr), 0);
  EXPECT_EQ(client.ask("SET second 2\r\n"), "");
  const Outcome run = redis.server.finish();
  EXPECT_EQ(run.status, kOwnError) << run;
  EXPECT_THAT(run.err, testing::ContainsRegex("an append to .*aof failed .*: File too large"));
}

TEST(Courier, StillSendsWhatAllAgreedOnBeforeADivergence) {
  Redis redis{Tandem{}};
  const Connection client(redis.site.port());
  for (int count = 1; count <= 50; ++count)
    ASSERT_EQ(client.ask("INCR n\r\n"), fmt::format(":{}\r\n", count));
  EXPECT_EQ(client.ask("EVAL \"redis.call('INCR', 'n') return tostring({})\" 0\r\n"), "");
  EXPECT_EQ(redis.server.finish().status, kDiverged);
  EXPECT_EQ(count_of("INCR", redis.site.folder().read("appendonlydir/appendonly.aof.1.incr.aof")),
            51);
}

}  // namespace
}  // namespace tandem::test
