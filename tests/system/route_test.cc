// Calls take the routes that the presets promise, and deferred output arrives intact.
#include <gtest/gtest.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/site.h"

namespace tandem::test {
namespace {

// The levels of Table 1 in the ReMon paper. Each relaxes what those before it do.
enum Level { Strict, Base, NonsocketRo, NonsocketRw, SocketRo, SocketRw };
const std::vector<std::string> kLevels{"strict",       "base",      "nonsocket-ro",
                                       "nonsocket-rw", "socket-ro", "socket-rw"};

struct TableRow {
  Level elsewhere;
  Level on_socket;
  std::vector<std::string> calls;
};

const std::vector<TableRow> kTableOne{
    {Base, Base, {"gettimeofday", "clock_gettime", "time",        "getpid",      "gettid",
                  "getpgid",      "getppid",       "getgid",      "getegid",     "getuid",
                  "geteuid",      "getcwd",        "getpriority", "getrusage",   "times",
                  "getitimer",    "sysinfo",       "uname",       "sched_yield", "nanosleep"}},
    {NonsocketRo,
     NonsocketRo,
     {"access", "faccessat", "lseek", "stat", "lstat", "fstat", "readlink", "getxattr", "alarm",
      "setitimer", "fcntl"}},
    {NonsocketRo, SocketRo, {"read", "readv", "pread64", "poll"}},
    {NonsocketRw, NonsocketRw, {"fdatasync"}},
    {NonsocketRw, SocketRw, {"write", "writev", "pwrite64"}},
    {SocketRo, SocketRo, {"epoll_wait", "recvfrom", "recvmsg", "getsockname", "getsockopt"}},
    {SocketRw, SocketRw, {"sendto", "sendmsg", "epoll_ctl", "setsockopt"}},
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
      for (const std::string& call : row.calls) {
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
    EXPECT_EQ(usual_route(stats, call), "lockstep") << call;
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

TEST(Routes, ALongDownloadToASlowClientTakesBoundedMemory) {
  constexpr long kMemoryLimitKib = 48 * 1024;
  Site site;
  const std::string size = std::to_string(short_or_full(96, 1024)) + "M";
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

}  // namespace
}  // namespace tandem::test
