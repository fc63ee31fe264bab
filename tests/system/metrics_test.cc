// --metrics, with a real Prometheus.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <regex>
#include <thread>

#include "tests/harness/operator.h"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

class Metrics : public testing::Test {
 protected:
  void start(Tandem tandem, const Command& command) {
    run.emplace(tandem.option("--metrics", "127.0.0.1:" + port.text()), command);
    run->await("the endpoint", [&] { return port.is_listening(); });
  }

  [[nodiscard]] std::string exposition() const {
    const std::string response = http_get(port, "/metrics");
    return response.substr(response.find("\r\n\r\n") + 4);
  }

  const Scratch folder;
  const Port port;
  std::optional<Background> run;
};

TEST_F(Metrics, PassPromtool) {
  start(Tandem{}.policy(folder.write("odd \"\\\n.yaml", "{version: 1, extends: guarded}")),
        {"cat"});
  const auto check = Tandem::native().run({"promtool", "check", "metrics"}, exposition());
  EXPECT_EQ(check.status, 0) << check;

  const std::string rules = read_file(source_file("configs/prometheus/alerts.yml"));
  const std::regex name("tandem_[a-z_]+");
  for (std::sregex_iterator at(rules.begin(), rules.end(), name), end; at != end; ++at)
    EXPECT_THAT(exposition(), HasSubstr("# TYPE " + at->str() + ' '));
}

TEST_F(Metrics, ReachPrometheusAndRaiseItsAlert) {
  const auto check = Tandem::native().run(
      {"promtool", "check", "config", source_file("configs/prometheus/prometheus.yml")});
  EXPECT_THAT(check.out, HasSubstr("rules found")) << check;
  EXPECT_EQ(check.status, 0);

  start(Tandem{}.option("--restart", "on"), {"cat"});
  std::string config = read_file(source_file("configs/prometheus/prometheus.yml"));
  config = std::regex_replace(config, std::regex("9464"), port.text());
  config = std::regex_replace(config, std::regex("15s"), "200ms");
  folder.copy(source_file("configs/prometheus/alerts.yml"));
  const Port web;
  auto prometheus = Tandem::native().start(
      {"prometheus", "--config.file=" + folder.write("prometheus.yml", config),
       "--storage.tsdb.path=" + folder / "data", "--web.listen-address=127.0.0.1:" + web.text()});
  prometheus.await("a scrape", [&] {
    return http_get(web, "/api/v1/query?query=tandem_replicas").find(",\"2\"]") !=
           std::string::npos;
  });
  kill(run->replicas().at(1), SIGKILL);
  prometheus.await("the alert", [&] {
    return http_get(web, "/api/v1/alerts").find("TandemDivergence") != std::string::npos;
  });
}

TEST_F(Metrics, CountAcrossRestarts) {
  start(Tandem{}.option("--restart", "on").replicas(3), {"cat"});
  run->send("one\n");
  run->await_output("one");
  const std::string relaxed = "tandem_calls_total{route=\"relaxed\"}";
  const double before = metric(port, relaxed);
  EXPECT_GT(before, 0);
  EXPECT_EQ(metric(port, "tandem_divergences_total"), 0);
  kill(run->replicas().at(2), SIGKILL);
  run->await("more calls", [&] { return metric(port, relaxed) > before + 1; });
  EXPECT_EQ(metric(port, "tandem_divergences_total"), 1);
  EXPECT_EQ(metric(port, "tandem_restarts_total"), 1);
  EXPECT_EQ(metric(port, "tandem_replicas"), 3);
}

TEST_F(Metrics, HealthFollowsTheProgram) {
  start(Tandem{}
            .option("--ready", "listening")
            .option("--restart", "on")
            .option("--restart-delay", "1h"),
        {"perl", "-MIO::Socket::INET", "-e",
         "<STDIN>; $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1); <STDIN>"});
  EXPECT_THAT(http_get(port, "/healthz"),
              AllOf(StartsWith("HTTP/1.1 503"), EndsWith("starting\n")));
  run->send("listen\n");
  run->await("health", [&] { return is_healthy(port); });
  kill(run->replicas().at(1), SIGKILL);
  run->await("the stop", [&] { return http_get(port, "/healthz").ends_with("restarting\n"); });
  EXPECT_EQ(metric(port, "tandem_healthy"), 0);
}

// It takes a port, and with a second argument it never accepts.
const Command kGreeter{"perl", "-MIO::Socket::INET", "-e",
                       "$| = 1; $s = IO::Socket::INET->new(LocalAddr => \"127.0.0.1:$ARGV[0]\", "
                       "Listen => 1, ReuseAddr => 1); "
                       "sleep 1000 if $ARGV[1]; while ($c = $s->accept) { print $c \"hi\\r\\n\" }"};

TEST_F(Metrics, HealthFailsWhileAStoppedLeaderHasAClient) {
  const Port service;
  Command command = kGreeter;
  command.push_back(service.text());
  start(Tandem{}.option("--ready", "listening"), command);
  run->await("health", [&] { return is_healthy(port); });
  const pid_t leader = run->replicas().front();
  kill(leader, SIGSTOP);
  const Connection client(service);
  run->await("the alarm", [&] { return http_get(port, "/healthz").ends_with("stuck\n"); });
  EXPECT_EQ(metric(port, "tandem_healthy"), 0);
  kill(leader, SIGCONT);
  EXPECT_EQ(client.ask(""), "hi\r\n");
  run->await("health", [&] { return is_healthy(port); });
}

TEST_F(Metrics, HealthFailsIfTheLeaderIsStoppedInTheMiddleOfARequest) {
  const Port service;
  Command command = kGreeter;
  command.back().replace(command.back().rfind('}'), 1, "; sleep 1000 }");
  command.push_back(service.text());
  start(Tandem{}.option("--ready", "listening"), command);
  run->await("health", [&] { return is_healthy(port); });
  const Connection client(service);
  ASSERT_EQ(client.ask(""), "hi\r\n");
  kill(run->replicas().front(), SIGSTOP);
  run->await("the alarm", [&] { return http_get(port, "/healthz").ends_with("stuck\n"); });
}

TEST_F(Metrics, HealthTellsAnIdleLeaderFromOneThatNeglectsItsClients) {
  const Port service;
  Command command = kGreeter;
  command.insert(command.end(), {service.text(), "sleeps"});
  start(Tandem{}.option("--ready", "listening"), command);
  run->await("health", [&] { return is_healthy(port); });
  for (int look = 0; look < 30; ++look, std::this_thread::sleep_for(100ms))
    ASSERT_TRUE(is_healthy(port));
  const Connection client(service);
  run->await("the alarm", [&] { return !is_healthy(port); });
}

TEST_F(Metrics, HealthFailsWhileAReplicaHangsInARequest) {
  for (const char* injection : {"hang:0:write", "hang:1:write"}) {
    const Port service;
    Command command = kGreeter;
    command.push_back(service.text());
    start(Tandem{}.option("--inject", injection).option("--rendezvous-timeout", "1h"), command);
    run->await("the port", [&] { return service.is_listening(); });
    run->await("the alarm", [&] { return http_get(port, "/healthz").ends_with("stuck\n"); });
    run.reset();
  }
}

TEST_F(Metrics, SpeakHttp) {
  start(Tandem{}, {"cat"});
  const auto reply = [&](const std::string& request) { return port.ask(request, "(none)"); };
  EXPECT_THAT(http_get(port, "/other"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(http_get(port, "/healthz?from=test"), EndsWith("running\n"));
  EXPECT_THAT(reply("HEAD /metrics HTTP/1.1\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 200"), EndsWith("\r\n\r\n")));
  EXPECT_THAT(reply("DELETE /metrics HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(reply("\x16\x03\x01 hello\r\n\r\n"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(reply("GET /" + std::string(8187, 'x')), StartsWith("HTTP/1.1 431"));
}

TEST_F(Metrics, OutlastIdleAndDrippingClients) {
  start(Tandem{}.policy("strict"), {"cat"});
  const double descriptors = metric(port, "tandem_monitor_open_fds");
  auto crowd = Tandem::native().start({"perl", "-MIO::Socket::INET", "-e", R"(
    $| = 1; $SIG{PIPE} = 'IGNORE';
    @all = map { IO::Socket::INET->new("127.0.0.1:$ARGV[0]") } 1 .. 300;
    print "connected\n";
    for (;;) { syswrite($_, 'G') for @all; select(undef, undef, undef, 0.01) })",
                                       port.text()});
  crowd.await_output("connected");
  run->send("still here\n");
  run->await_output("still here");
  EXPECT_LE(metric(port, "tandem_monitor_open_fds"), descriptors + 16);
  crowd.signal(SIGTERM);
  crowd.finish();
  run->await("them to go", [&] { return metric(port, "tandem_monitor_open_fds") <= descriptors; });
}

TEST_F(Metrics, RefuseABadAddressBeforeAnythingRuns) {
  start(Tandem{}, {"cat"});
  const auto with = [](const std::string& address) {
    const auto refused = Tandem{}.option("--metrics", address).run({"echo", "ran"});
    EXPECT_EQ(refused.status, kOwnError);
    return refused.out + refused.err;
  };
  EXPECT_THAT(with("127.0.0.1:" + port.text()), EndsWith("Address already in use\n"));
  for (const char* address : {"9464", ":9464", "127.0.0.1:", "127.0.0.1:65536", "::1:9464"})
    EXPECT_THAT(with(address), HasSubstr("HOST:PORT"));
}

}  // namespace
}  // namespace tandem::test
