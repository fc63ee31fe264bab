// Calls take the routes that the presets promise, deferred output arrives intact or not at all, and
// an audit leads to a policy.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/site.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

// The levels of Table 1 in the ReMon paper. Each relaxes what those before it do.
enum Level { Strict, Base, NonsocketRo, NonsocketRw, SocketRo, SocketRw };
const std::vector<std::string> kLevels{"strict",       "base",      "nonsocket-ro",
                                       "nonsocket-rw", "socket-ro", "socket-rw"};

struct TableRow {
  Level elsewhere;
  Level on_socket;
  std::string calls;
};

const std::vector<TableRow> kTableOne{
    {Base, Base,
     "gettimeofday clock_gettime time getpid gettid getpgid getppid getgid getegid getuid geteuid "
     "getcwd getpriority getrusage times capget getitimer sysinfo uname sched_yield nanosleep"},
    {NonsocketRo, NonsocketRo,
     "access faccessat lseek stat lstat fstat newfstatat getdents readlink readlinkat getxattr "
     "lgetxattr fgetxattr alarm setitimer timerfd_gettime madvise fadvise64 futex ioctl fcntl"},
    {NonsocketRo, SocketRo, "read readv pread64 preadv select poll"},
    {NonsocketRw, NonsocketRw, "sync syncfs fsync fdatasync timerfd_settime"},
    {NonsocketRw, SocketRw, "write writev pwrite64 pwritev"},
    {SocketRo, SocketRo, "epoll_wait recvfrom recvmsg recvmmsg getsockname getpeername getsockopt"},
    {SocketRw, SocketRw, "sendto sendmsg sendmmsg sendfile epoll_ctl setsockopt shutdown"},

    // The calls that today's libc makes instead.
    {Base, Base,
     "clock_getres clock_nanosleep getcpu getrandom getpgrp getresuid getresgid timer_gettime "
     "timer_getoverrun"},
    {NonsocketRo, NonsocketRo, "faccessat2 statx getdents64 timer_settime"},
    {NonsocketRo, SocketRo, "preadv2 pselect6 ppoll"},
    {NonsocketRw, NonsocketRw, "sync_file_range"},
    {NonsocketRw, SocketRw, "pwritev2"},
    {SocketRo, SocketRo, "epoll_pwait epoll_pwait2"},
};

// The stats list the busiest first, and the fixture's own calls outnumber those of start-up.
std::string usual_route(const nlohmann::json& stats, const std::string& call) {
  for (const auto& entry : stats.at("by_call")) {
    if (entry.at("call").get<std::string>() == call) return entry.at("route");
  }
  return "none";
}

using TableOne = testing::TestWithParam<std::string>;

TEST_P(TableOne, HoldsAtEachLevel) {
  for (int level = Strict; level <= SocketRw; ++level) {
    const auto run = Tandem{}.policy(kLevels.at(level)).run(fixture("table_one", {GetParam()}));
    ASSERT_EQ(run.status, 0) << run;
    const auto stats = run.stats();
    for (const TableRow& row : kTableOne) {
      const Level first = GetParam() == "socket" ? row.on_socket : row.elsewhere;
      std::istringstream calls(row.calls);
      for (std::string call; calls >> call;) {
        EXPECT_EQ(usual_route(stats, call), level >= first ? "relaxed" : "lockstep")
            << call << " under " << kLevels.at(level);
      }
    }
  }
}

TEST_P(TableOne, GuardedRelaxesReadsButNoWrite) {
  const auto stats = Tandem{}.policy("guarded").run(fixture("table_one", {GetParam()})).stats();
  for (const char* call : {"read", "readv", "recvfrom", "poll"}) {
    EXPECT_EQ(usual_route(stats, call), "relaxed") << call;
  }
  for (const char* call : {"write", "writev", "pwrite64", "sendto", "sendmsg"}) {
    EXPECT_THAT(usual_route(stats, call), testing::AnyOf("lockstep", "confirm")) << call;
  }
}

INSTANTIATE_TEST_SUITE_P(Routes, TableOne, testing::Values("file", "pipe", "socket"), CaseName{});

// Under `server` an error may show a call late, so not every transparent fixture applies.
using Deferred = testing::TestWithParam<std::string>;

TEST_P(Deferred, KeepsOrderAndLosesNothing) {
  const auto native = Tandem::native().run(fixture(GetParam()));
  const auto run = Tandem{}.policy("server").time_limit(30s).run(fixture(GetParam()));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, native.out);
}

INSTANTIATE_TEST_SUITE_P(Routes, Deferred,
                         testing::Values("slow_reader", "vanished_reader", "close_all", "daemonise",
                                         "exec_state", "files", "fork_wait", "large_buffers",
                                         "mapped_file", "pass_descriptor", "signal_restart",
                                         "signal_storm", "sockets", "terminal",
                                         "thread_blocking_io"),
                         CaseName{});

// How the fixture `last_reply` ends, and with what status if the replicas agree.
struct Ending {
  std::string name;
  int status = 0;
};

// The fixture `last_reply`, and its one client.
struct LastReply {
  LastReply(const Tandem& tandem, const std::string& reply, const std::string& ending)
      : server(tandem, fixture("last_reply", {port.text(), reply, ending})) {
    server.await_output("ready\n");
  }

  // What the client gets if it names an address that is valid in this process only.
  [[nodiscard]] std::string single_out(pid_t replica) const {
    for (const Mapping& mapping : mappings_of(replica)) {
      if (mapping.name.ends_with("/last_reply")) {
        return port.ask(fmt::format("{:x}", mapping.start));
      }
    }
    throw Error("the fixture is not mapped");
  }

  Port port;
  Background server;
};

using DeferredReply = testing::TestWithParam<Ending>;

TEST_P(DeferredReply, OutlivesTheEndOfTheProgram) {
  LastReply last(Tandem{}.policy("server"), "same", GetParam().name);
  EXPECT_EQ(last.single_out(last.server.replicas().front()), "the honest data\r\n");
  if (GetParam().name == "loop") last.server.signal(SIGTERM);
  const auto run = last.server.finish();
  EXPECT_EQ(run.status, GetParam().status) << run;
  EXPECT_EQ(usual_route(run.stats(), "sendto"), "deferred");
}

// The test above shows that this very call is deferred, and that each ending releases it.
TEST_P(DeferredReply, NeverLeavesIfOnlyTheLeaderMadeIt) {
  for (const char* reply : {"different", "extra"}) {
    LastReply last(Tandem{}.policy("server").option("--rendezvous-timeout", "1s"), reply,
                   GetParam().name);
    EXPECT_EQ(last.single_out(last.server.replicas().front()), "") << reply;
    const auto run = last.server.finish();
    EXPECT_EQ(run.status, kDiverged) << reply << run;
  }
}

INSTANTIATE_TEST_SUITE_P(Routes, DeferredReply,
                         testing::Values(Ending{"exit", 0}, Ending{"crash", 128 + SIGILL},
                                         Ending{"signal", 128 + SIGALRM},
                                         Ending{"loop", 128 + SIGTERM}),
                         CaseName{});

TEST(Routes, TheStolenReplyIsRealWithoutTandem) {
  const LastReply last(Tandem::native(), "extra", "exit");
  EXPECT_EQ(last.single_out(last.server.pid()), "the stolen data\r\n");
}

using SlowDownload = testing::TestWithParam<int>;  // MiB.

TEST_P(SlowDownload, ArrivesIntactWithBoundedMemory) {
  constexpr long kMemoryLimitKib = 48 * 1024;
  Site site;
  const std::string size = std::to_string(GetParam()) + "M";
  const auto original =
      Tandem::native()
          .in(site.folder())
          .run(shell("head -c " + size + " /dev/urandom | tee old/large | sha256sum"));
  auto server =
      Tandem{}.policy("server").start({"lighttpd", "-D", "-f", site.configure("lighttpd.conf")});
  site.await_server(server);

  const std::string url = "http://127.0.0.1:" + site.port().text() + "/large";
  const auto download = Tandem::native().time_limit(300s).run(
      shell("curl -sS --limit-rate 40M " + url + " | sha256sum"));
  EXPECT_EQ(download.out, original.out) << download;
  for (const pid_t replica : server.replicas())
    EXPECT_LT(peak_memory_kib(replica), kMemoryLimitKib);
  EXPECT_LT(peak_memory_kib(server.pid()), kMemoryLimitKib);
  server.signal(SIGINT);
  const auto run = server.finish();
  EXPECT_EQ(run.status, 0) << run;
}

INSTANTIATE_TEST_SUITE_P(Short, SlowDownload, testing::Values(96), CaseName{});
INSTANTIATE_TEST_SUITE_P(Long, SlowDownload, testing::Values(1024), CaseName{});

TEST(Routes, LighttpdStaysOffPtrace) {
  Site site;
  auto server =
      Tandem{}.policy("socket-rw").start({"lighttpd", "-D", "-f", site.configure("lighttpd.conf")});
  site.await_server(server);
  site.load_http();
  server.signal(SIGINT);
  const auto calls = server.finish().stats().at("calls");
  const auto relaxed = calls.at("relaxed").get<double>();
  EXPECT_GT(relaxed / (relaxed + calls.at("lockstep").get<double>()), 0.95) << calls;
}

TEST(Audit, EvictsOnlyTheFollowerThatCannotGoOn) {
  const auto run = Tandem{}
                       .replicas(3)
                       .option("--on-divergence", "audit")
                       .option("--inject", "extra-call:2:write")
                       .run({"echo", "the honest data"});
  EXPECT_EQ(run.out, "the honest data\n");
  EXPECT_EQ(run.status, 0) << run;
  ASSERT_EQ(run.events("eviction").size(), 1U) << run;
  EXPECT_EQ(run.events("eviction").front().at("replica"), 2);
}

// The commands under "Audit, learn, enforce" in the docs, for this site and a shorter load.
std::string walk_through(const Site& site) {
  const std::string page = read_file(source_file("docs/policies.md"));
  std::istringstream lines(page.substr(page.find("## Audit, learn, enforce")));
  std::string script = fmt::format("set -e; PATH={}:$PATH\n", built_file("bin"));
  bool is_code = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      is_code = line == "```sh";
    } else if (is_code) {
      script += line + '\n';
    }
  }
  const std::map<std::string, std::string> changes{
      {"-d10s", "-d1s"},
      {"/tmp/site", site.folder().path()},
      {":8080", ":" + site.port().text()},
      {"sleep 1;",
       "until curl -so /dev/null 127.0.0.1:" + site.port().text() + "; do sleep .1; done;"}};
  for (const auto& [from, to] : changes) script = std::regex_replace(script, std::regex(from), to);
  return script;
}

double lockstep_share(const nlohmann::json& calls) {
  double all = 0;
  for (const auto& count : calls) all += count.get<double>();
  return calls.at("lockstep").get<double>() / all;
}

// What that gains in speed is for `./dev bench learn` to say.
TEST(Audit, TheDocumentedWalkThroughTakesNginxOffPtrace) {
  const Site site;
  const auto run = Tandem::native().run(shell(walk_through(site)));
  ASSERT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out, testing::Not(testing::ContainsRegex("Socket errors|Non-2xx")));

  Outcome audit;
  audit.event_lines = site.folder().read("audit.jsonl");
  const auto enforced = nlohmann::json::parse(site.folder().read("stats.json"));
  EXPECT_TRUE(audit.events("divergence").empty()) << audit;
  EXPECT_GT(lockstep_share(audit.events("exit").at(0).at("calls")), 0.08);
  EXPECT_LT(lockstep_share(enforced.at("calls")), 0.05) << enforced;
  for (const char* output : {"writev", "sendfile", "write"}) {
    EXPECT_THAT(usual_route(enforced, output), testing::AnyOf("deferred", "confirm")) << output;
  }
}

}  // namespace
}  // namespace tandem::test
