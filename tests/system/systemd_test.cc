// systemd's protocols, with its own tools and with servers that speak them.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "tests/harness/operator.h"
#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Systemd : public testing::Test {
 protected:
  // With the environment that a service of Type=notify gets, after `more` has added to it.
  void start(const Command& arguments, const std::string& more = {}) {
    Command command = shell(
        fmt::format("export NOTIFY_SOCKET={} {}; exec \"$0\" run \"$@\"", manager.path(), more));
    for (const std::string& word : tandem_command(arguments)) command.push_back(word);
    run.emplace(Tandem::native().in(site.folder()), command);
  }

  size_t heard(const std::string& line) { return count_of(line + '\n', manager.received()); }

  void await(const std::string& line, size_t count = 1) {
    run->await(line, [&] { return heard(line) >= count; });
  }

  [[nodiscard]] pid_t leader() const { return std::stoi(site.folder().read("pid")); }

  void kill_follower() const {
    const pid_t first = leader();
    for (const pid_t replica : children_of(run->pid())) {
      if (replica != first) kill(replica, SIGKILL);
    }
  }

  Mailbox manager;
  Site site;
  std::optional<Background> run;
};

TEST_F(Systemd, HearsRedisThroughTandem) {
  start({"--", "redis-server", site.configure("redis.conf"), "--supervised", "auto"});
  await("READY=1");
  EXPECT_THAT(manager.received(), HasSubstr(fmt::format("\n{} READY=1", run->pid())));
  EXPECT_EQ(site.port().ask("PING\r\n"), "+PONG\r\n");
  run->signal(SIGTERM);
  EXPECT_EQ(run->finish().status, 0);
  EXPECT_EQ(heard("STOPPING=1"), 1);
  EXPECT_EQ(heard("READY=1"), 1);
}

TEST_F(Systemd, HearsTheNextLeaderToo) {
  start({"--on-divergence", "failover", "--pid-file", "pid", "--", "redis-server",
         site.configure("redis.conf"), "--supervised", "auto"});
  await("READY=1");
  kill(leader(), SIGKILL);
  EXPECT_EQ(site.port().ask("PING\r\n"), "+PONG\r\n");
  run->signal(SIGTERM);
  EXPECT_EQ(run->finish().status, 0);
  EXPECT_THAT(manager.received(), HasSubstr(fmt::format("\n{} STOPPING=1", run->pid())));
}

TEST_F(Systemd, HearsHaproxyReloadButNotItsPid) {
  const Port unused;
  site.define("BACKEND_PORT", unused.text());
  site.define("UNUSED_PORT", unused.text());
  start({"-p", "server", "--", "haproxy", "-Ws", "-db", "-f", site.configure("haproxy.cfg")});
  await("READY=1");
  run->signal(SIGUSR2);
  await("RELOADING=1");
  await("READY=1", 2);
  EXPECT_THAT(manager.received(), Not(HasSubstr("MAINPID")));
}

TEST_F(Systemd, IsToldWhenNginxListensAgainAfterARestart) {
  Command arguments{"-c", source_file("configs/nginx.yaml"), "--restart", "on", "--pid-file",
                    "pid"};
  for (const std::string& word : servers::nginx(site)) arguments.push_back(word);
  start(arguments);
  await("READY=1");
  EXPECT_EQ(site.fetch(), site.page());
  kill_follower();
  await("READY=1", 2);
  EXPECT_EQ(site.fetch(), site.page());
}

TEST_F(Systemd, GetsTheWatchdogFedUntilTheProgramTakesOver) {
  start(shell("echo $((WATCHDOG_PID == $$)); read; systemd-notify WATCHDOG=1 STATUS=mine; read; "
              "sleep 0.3; systemd-notify STATUS=silent"),
        "WATCHDOG_USEC=30000 WATCHDOG_PID=$$");
  await("WATCHDOG=1", 3);
  run->send("take over\n");
  await("STATUS=mine");
  const size_t feeds = heard("WATCHDOG=1");
  run->send("be silent\n");
  await("STATUS=silent");
  EXPECT_EQ(heard("WATCHDOG=1"), feeds);
  await("BARRIER=1", 2);
  const auto outcome = run->finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "1\n");
}

TEST_F(Systemd, HearsNobodyButTheProgram) {
  start(shell("echo $NOTIFY_SOCKET; read; systemd-notify --no-block STATUS=program"));
  run->await_output("\n");
  const std::string address = run->so_far().out;
  const auto outsider =
      Tandem::native().run(shell("NOTIFY_SOCKET=" + address.substr(0, address.size() - 1) +
                                 " systemd-notify STATUS=outsider"));
  EXPECT_EQ(outsider.status, 0) << outsider;
  run->send("speak\n");
  run->finish();
  EXPECT_EQ(heard("STATUS=program"), 1);
  EXPECT_EQ(heard("STATUS=outsider"), 0);
}

// tandem keeps the socket, so a client that comes between two sets only waits.
TEST_F(Systemd, ActivatesLighttpdWhoseSocketOutlivesARestart) {
  const std::string config =
      site.folder().write("activated.conf", read_file(site.configure("lighttpd.conf")) +
                                                "server.systemd-socket-activation = \"enable\"\n");
  Command command{"systemd-socket-activate", "--listen=127.0.0.1:" + site.port().text()};
  for (const std::string& word :
       tandem_command({"run", "-p", "server", "--restart", "on", "--restart-delay", "300ms",
                       "--pid-file", "pid", "--", "lighttpd", "-D", "-f", config}))
    command.push_back(word);
  run.emplace(Tandem::native().in(site.folder()), command);
  site.await_server(*run);
  EXPECT_EQ(site.fetch(), site.page());

  const pid_t first = leader();
  kill_follower();
  run->await("the stop", [&] { return run->so_far().err.find("fresh set") != std::string::npos; });
  EXPECT_EQ(site.fetch(), site.page());
  EXPECT_NE(leader(), first);
}

}  // namespace
}  // namespace tandem::test
