// What the speed rests on, by counting: stops, wake-ups and kernel calls for each request.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <csignal>
#include <list>

#include "tests/harness/call_counter.h"
#include "tests/harness/procfs.h"
#include "tests/harness/servers.h"

namespace tandem::test {
namespace {

constexpr int kClients = 32;
constexpr int kRounds = 25;

// The most for each request.
struct Budget {
  std::string_view server;
  const char* policy;
  double ptrace_calls;
  double kernel_calls;  // Of the leader and its couriers, without polling and waiting.
  double wake_ups;      // By all processes.
};

// An ordinary lockstep call takes 7 ptrace calls, to map a file 15, and to unmap it 4. One more
// call for each request, of either kind, breaks a budget. The fractions are room for timers, and
// wake-ups depend on who is scheduled when, so their budgets only rule out one for each call.
constexpr auto kBudgets = std::to_array<Budget>({
    {"redis", "guarded", 0.9, 2.9, 1.5},
    {"redis", "fast", 0.9, 2.9, 1},
    {"lighttpd", "guarded", 0.9, 4.9, 2.5},
    {"apache", "server", 19.9, 17.9, 12},
    {"nginx", "guarded", 7.9, 13.9, 5},
    {"nginx", "server", 0.9, 12.9, 4},
    {"nginx", "fast", 0.9, 11.9, 2},
});

std::vector<pid_t> family_of(pid_t root) {
  std::vector<pid_t> family{root};
  for (size_t index = 0; index < family.size(); ++index)
    std::ranges::copy(children_of(family[index]), std::back_inserter(family));
  return family;
}

class HotPath : public testing::TestWithParam<Budget> {
 protected:
  [[nodiscard]] static bool is_redis() { return GetParam().server == "redis"; }

  // Only the threads that exist beforehand are counted.
  Command apache_with_one_worker() {
    Command apache = servers::apache(site);
    apache.insert(apache.end(), {"-c", "StartServers 1", "-c", "MinSpareThreads 1"});
    return apache;
  }

  Command command() {
    if (is_redis()) return servers::redis(site);
    if (GetParam().server == "apache") return apache_with_one_worker();
    return GetParam().server == "nginx" ? servers::nginx(site) : servers::lighttpd(site);
  }

  void ask_in_rounds(int rounds) const {
    for (int round = 0; round < rounds; ++round) {
      for (const Connection& client : clients)
        client.tell(is_redis() ? "GET key\r\n" : "GET /index.html HTTP/1.1\r\nHost: a\r\n\r\n");
      for (const Connection& client : clients)
        ASSERT_TRUE(is_redis() ? client.ask("") == "$-1\r\n"
                               : client.read_http_body() == site.page());
    }
  }

  Site site;
  std::list<Connection> clients;
};

INSTANTIATE_TEST_SUITE_P(, HotPath, testing::ValuesIn(kBudgets), [](const auto& info) {
  return fmt::format("{}_{}", info.param.server, info.param.policy);
});

TEST_P(HotPath, StaysWithinItsBudget) {
  if (!CallCounter::is_available()) GTEST_SKIP() << "counting kernel calls takes root and tracefs";
  Background run = Tandem{}.policy(GetParam().policy).start(command());
  site.await_server(run);
  while (clients.size() < kClients) clients.emplace_back(site.port());
  // Call sites are rewritten, and couriers started, after some calls.
  ask_in_rounds(kRounds);

  const std::string all_calls = "raw_syscalls/sys_enter";
  const std::string is_work =
      fmt::format("id != {} && id != {} && id != {}", SYS_futex, SYS_sched_yield, SYS_epoll_wait);
  const CallCounter ptrace_calls({run.pid()}, all_calls, fmt::format("id == {}", SYS_ptrace));
  const CallCounter leaders(family_of(run.replicas().front()), all_calls, is_work);
  const CallCounter followers(family_of(run.replicas().back()), all_calls, is_work);
  const CallCounter wake_ups(family_of(run.pid()), "syscalls/sys_enter_futex", "op == 1");
  ask_in_rounds(kRounds);

  constexpr double kRequests = kClients * kRounds;
  EXPECT_LE(ptrace_calls.count() / kRequests, GetParam().ptrace_calls);
  EXPECT_LE(leaders.count() / kRequests, GetParam().kernel_calls);
  EXPECT_GE(leaders.count() / kRequests, 2) << "a request is read and answered";
  // To map a file, a follower borrows, maps, closes and unmaps it.
  EXPECT_LE(followers.count() / kRequests, GetParam().server == "apache" ? 4.9 : 0.9);
  EXPECT_LE(wake_ups.count() / kRequests, GetParam().wake_ups);
  run.signal(SIGTERM);
}

// nginx sets an option before it replies, and that promise must not keep the reply from being one.
TEST(HotPathOfNewConnections, WaitsForNoReply) {
  Site site;
  Background run = Tandem{}.policy("server").start(servers::nginx(site));
  site.await_server(run);
  constexpr long kRequests = 400;
  for (long request = 0; request < kRequests; ++request) ASSERT_EQ(site.fetch(), site.page());
  run.signal(SIGTERM);
  EXPECT_LT(run.finish().stats().at("calls").at("confirm"), kRequests / 10);
}

}  // namespace
}  // namespace tandem::test
