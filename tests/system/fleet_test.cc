// The set-ups of configs/haproxy/, as they are shipped, in front of two protected nginx.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/harness/operator.h"

namespace tandem::test {
namespace {

struct Instance {
  void start(Tandem tandem) {
    tandem.option("--restart", "on").option("--metrics", "127.0.0.1:" + metrics.text());
    run.emplace(tandem, servers::nginx(site));
    run->await("health", [this] { return is_healthy(metrics); });
  }

  [[nodiscard]] size_t served() const {
    return count_of("\" 200 4096", site.folder().read("access.log"));
  }

  Site site;
  Port metrics;
  std::optional<Background> run;
};

class Fleet : public testing::Test {
 protected:
  void start_haproxy(const std::string& config) {
    // Without this, HAProxy opens sockets to the name servers of /etc/resolv.conf.
    const std::string no_names = folder.write(
        "resolvers.cfg", "resolvers default\n nameserver unused 127.0.0.1:" + unused.text() + '\n');
    haproxy.emplace(
        Tandem::native(),
        Command{"env", "FRONT=127.0.0.1:" + front.text(), "A=127.0.0.1:" + a.site.port().text(),
                "B=127.0.0.1:" + b.site.port().text(), "A_METRICS_PORT=" + a.metrics.text(),
                "B_METRICS_PORT=" + b.metrics.text(), "haproxy", "-db", "-f",
                source_file("configs/haproxy/" + config), "-f", no_names});
    haproxy->await("HAProxy to listen", [this] { return front.is_listening(); });
  }

  void await_log(const std::string& text) {
    haproxy->await(text, [&] { return haproxy->so_far().err.find(text) != std::string::npos; });
  }

  const Scratch folder;
  const Port front;
  const Port unused;
  Instance a;
  Instance b;
  std::optional<Background> haproxy;
};

TEST_F(Fleet, ADivergenceFailsOnlyTheRequestsInFlight) {
  constexpr int kConnections = 8;
  a.start(for_nginx().option("--inject", "flip:1:writev:300").option("--restart-delay", "500ms"));
  b.start(for_nginx());
  start_haproxy("fleet.cfg");
  auto load = Tandem::native().start(
      {"wrk", "-t1", fmt::format("-c{}", kConnections), "-d60", "--timeout", "10", "-s",
       source_file("benchmarks/http_load.lua"), "http://127.0.0.1:" + front.text()});
  await_log("protected/a is DOWN");
  const size_t by_b = b.served();
  await_log("protected/a is UP");
  EXPECT_GT(b.served(), by_b + kConnections);
  const size_t by_a = a.served();
  ASSERT_TRUE(eventually([&] { return a.served() > by_a + 100; }))
      << "no requests after the restart; /healthz says " << http_get(a.metrics, "/healthz")
      << a.run->so_far() << b.run->so_far() << haproxy->so_far();

  load.signal(SIGINT);
  const std::string out = load.finish().out;
  const auto summary = nlohmann::json::parse(out.substr(out.rfind('{')));
  fmt::print("{} of {} requests failed\n", summary["failed"].dump(), summary["requests"].dump());
  EXPECT_GE(summary["failed"], 1) << "the reply that differed must not leave";
  // nginx's three processes do not die at the same instant, so a client whose request has failed
  // can hand the next to a socket that is still open.
  EXPECT_LE(summary["failed"], 3 * kConnections) << out;
  std::istringstream log(haproxy->so_far().out);
  for (std::string line; std::getline(log, line);) {
    if (line.find("GET /") == std::string::npos) continue;
    EXPECT_THAT(line,
                testing::ContainsRegex("protected/a [-0-9/]+ 502 .* SH--| 200 4[0-9]+ |C[A-Z]-- "))
        << "a request that was not sent to the instance has failed";
  }
  EXPECT_EQ(a.run->so_far().events("divergence").size(), 1);
  EXPECT_EQ(b.run->so_far().events("divergence").size(), 0);
}

TEST_F(Fleet, OneRequestInTwentyIsSampled) {
  constexpr size_t kRequests = 400;
  a.start(for_nginx());
  b.start(for_nginx().option("--observer", "/usr/sbin/nginx"));
  start_haproxy("sampling.cfg");
  // On one connection, so that it is requests that are counted.
  const auto client = Tandem::native().run(
      {"curl", "--silent", fmt::format("http://127.0.0.1:{}/[1-{}]", front.number(), kRequests)});
  EXPECT_EQ(client.out.size(), kRequests * a.site.page().size());
  EXPECT_TRUE(eventually([&] { return a.served() + b.served() == kRequests; }));
  EXPECT_EQ(b.served(), kRequests / 20);
  EXPECT_EQ(metric(b.metrics, "tandem_observers"), 1) << b.run->so_far();
}

}  // namespace
}  // namespace tandem::test
