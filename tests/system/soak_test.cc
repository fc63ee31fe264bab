// Servers for a long time. The monitor must raise no alarm and must not grow.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "ghumvee/platform/base/read_file.h"
#include "tests/harness/names.h"
#include "tests/harness/operator.h"
#include "tests/harness/patience.h"
#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int kRequestsPerRound = 100;
constexpr long kMostGrowthKib = 512;

long private_kib(pid_t pid, bool counts_descendants) {
  long kib = read_field(fmt::format("/proc/{}/status", pid), "RssAnon").value();
  if (!counts_descendants) return kib;
  for (const pid_t child : children_of(pid)) kib += private_kib(child, true);
  return kib;
}

// A server under tandem, and what the monitor has used after each round.
class Soaked {
 public:
  void start(Tandem tandem, const Command& command) {
    site.await_server(
        run.emplace(tandem.option("--metrics", "127.0.0.1:" + metrics_.text()), command));
  }

  // The streams are left out: they are shared memory of a fixed size, which fills slowly.
  void sample(bool counts_replicas = false) {
    descriptors_.push_back(open_descriptors());
    memory_kib_.push_back(private_kib(run->pid(), counts_replicas));
    resident_kib_.push_back(
        static_cast<long>(metric(metrics_, "tandem_monitor_resident_memory_bytes")) / 1024);
  }

  void finish(const char* name) {
    const long early_fds = early_and_late(descriptors_).first;
    const long late_fds = descriptors_after_settling(early_fds);
    const auto [early_kib, late_kib] = early_and_late(memory_kib_);
    const auto [early_resident, late_resident] = early_and_late(resident_kib_);
    fmt::print("{}: {} rounds; descriptors {} to {}; private KiB {} to {}; resident KiB {} to {}\n",
               name, descriptors_.size(), early_fds, late_fds, early_kib, late_kib, early_resident,
               late_resident);
    EXPECT_LE(late_fds, early_fds) << name;
    EXPECT_LE(late_kib, early_kib + kMostGrowthKib) << name;
    run->signal(SIGTERM);
    const auto outcome = run->finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, Not(HasSubstr("tandem:")));
  }

  Site site;
  std::optional<Background> run;

 private:
  [[nodiscard]] long open_descriptors() const {
    return static_cast<long>(metric(metrics_, "tandem_monitor_open_fds"));
  }

  // The monitor has descriptors for each living courier and domain, such as that of a child that
  // is still saving. Only those that stay are a leak.
  [[nodiscard]] long descriptors_after_settling(long expected) const {
    long count = 0;
    eventually([&] { return (count = open_descriptors()) <= expected; });
    return count;
  }

  // The least of the second quarter and of the last, since a reload or a fork adds some for a
  // while.
  static std::pair<long, long> early_and_late(const std::vector<long>& samples) {
    const auto quarter = std::ssize(samples) / 4;
    return {*std::min_element(samples.begin() + quarter, samples.begin() + 2 * quarter),
            *std::min_element(samples.end() - quarter, samples.end())};
  }

  Port metrics_;
  std::vector<long> descriptors_;
  std::vector<long> memory_kib_;
  std::vector<long> resident_kib_;
};

// With reloads, forks, scrapes and a new connection for each request.
TEST(Soak, NginxAndRedisLeaveTheMonitorFlat) {
  Soaked nginx;
  Soaked redis;
  nginx.start(for_nginx(), servers::nginx(nginx.site));
  redis.start(Tandem{}.config(source_file("configs/redis.yaml")), servers::redis(redis.site));

  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(short_or_full(0, 20));
  const auto pause = Duration(short_or_full(0, 15));
  long count = 0;
  for (int round = 0; round < 8 || std::chrono::steady_clock::now() < end; ++round) {
    nginx.run->signal(SIGHUP);
    ASSERT_NE(redis.site.port().ask(round % 2 == 0 ? "BGSAVE\r\n" : "BGREWRITEAOF\r\n"), "");
    for (int request = 0; request < kRequestsPerRound; ++request) {
      ASSERT_TRUE(http_get(nginx.site.port(), "/").ends_with(nginx.site.page()))
          << nginx.run->so_far();
      ASSERT_EQ(redis.site.port().ask("INCR count\r\n"), fmt::format(":{}\r\n", ++count))
          << redis.run->so_far();
      std::this_thread::sleep_for(pause);
    }
    nginx.sample();
    redis.sample();
  }
  // Chance decides how many workers have served, and so have a courier. New ones have none.
  nginx.run->signal(SIGHUP);
  nginx.finish("nginx");
  redis.finish("redis");
}

// Without a reload, since new workers would hide what the old ones have leaked.
using LongSoak = testing::TestWithParam<std::string>;

TEST_P(LongSoak, NginxWithTlsStaysFlatInAllProcesses) {
  constexpr int kRounds = 20;
  Soaked nginx;
  nginx.site.use_tls();
  // What the default quarantine holds swings by more than the growth that this test looks for.
  nginx.start(for_nginx().policy(GetParam()).option("--heap-quarantine", "256KiB"),
              servers::nginx(nginx.site, "nginx-tls.conf"));
  for (int round = 0; round < kRounds; ++round) {
    nginx.site.load_http();
    for (int handshake = 0; handshake < kRequestsPerRound; ++handshake)
      ASSERT_EQ(nginx.site.fetch(), nginx.site.page()) << nginx.run->so_far();
    nginx.sample(true);
  }
  nginx.finish("nginx with TLS");
}

INSTANTIATE_TEST_SUITE_P(Long, LongSoak, testing::Values("guarded"), CaseName{});

}  // namespace
}  // namespace tandem::test
