// Debian's servers take load, reload and shut down under tandem, with right replies and no alarm.
#include <gmock/gmock.h>

#include <csignal>

#include "tests/harness/names.h"
#include "tests/harness/servers.h"

namespace tandem::test {
namespace {

using servers::lighttpd;
using servers::redis;
using testing::HasSubstr;
using testing::Not;

using Deployment = std::tuple<std::string, int>;  // Policy and replicas.

// A native lighttpd that serves old/ and new/ to a proxy.
class Backend {
 public:
  explicit Backend(Site& proxy) {
    site_.define("SITE", ".");
    proxy.define("BACKEND_PORT", site_.port().text());
    site_.await_server(server_.emplace(Tandem::native(), lighttpd(site_)));
  }

 private:
  Site site_;
  std::optional<Background> server_;
};

class Server : public testing::TestWithParam<Deployment> {
 protected:
  // Runs the command with a config of configs/.
  void start(const std::string& config, const Command& command) {
    const auto& [policy, replicas] = GetParam();
    const auto tandem = Tandem{}
                            .config(source_file("configs/" + config + ".yaml"))
                            .policy(policy)
                            .replicas(replicas)
                            .in(site.folder());
    site.await_server(server.emplace(tandem, command));
  }

  void start_nginx(const std::string& config) { start("nginx", servers::nginx(site, config)); }

  void start_apache(const std::string& mpm) { start("apache", servers::apache(site, mpm)); }

  void serve_pages() {
    server->await("the page", [&] { return site.fetch() == site.page(); });
    site.load_http();
  }

  void reload_with(int signal) {
    site.reconfigure();
    server->signal(signal);
    server->await("the new page", [&] { return site.fetch() == site.page(); });
  }

  void await_reply(const std::string& request, const std::string& ending, const std::string& part) {
    server->await(part,
                  [&] { return site.port().ask(request, ending).find(part) != std::string::npos; });
  }

  void stop_with(int signal, int status = 0) {
    server->signal(signal);
    const auto run = server->finish();
    EXPECT_EQ(run.status, status) << run;
    EXPECT_THAT(run.err, Not(HasSubstr("tandem:")));
  }

  Site site;
  std::optional<Background> server;
};

TEST_P(Server, Lighttpd) {
  start("lighttpd", lighttpd(site));
  serve_pages();
  reload_with(SIGUSR1);
  stop_with(SIGINT);
  EXPECT_THAT(site.folder().read("access.log").substr(0, 200), HasSubstr("200 4096"));
}

TEST_P(Server, Nginx) {
  start_nginx("nginx.conf");
  serve_pages();
  EXPECT_EQ(site.fetch({"--compressed", "--write-out", "%header{content-encoding}"}),
            site.page() + "gzip");
  reload_with(SIGHUP);
  stop_with(SIGQUIT);
}

TEST_P(Server, NginxTls) {
  site.use_tls();
  start_nginx("nginx-tls.conf");
  serve_pages();
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(site.fetch({"--tlsv1.2", "--tls-max", "1.2"}), site.page());
    EXPECT_EQ(site.fetch({"--tlsv1.3"}), site.page());
  }
  reload_with(SIGHUP);
  stop_with(SIGTERM);
}

TEST_P(Server, NginxProxy) {
  const Backend backend(site);
  start_nginx("nginx-proxy.conf");
  serve_pages();
  reload_with(SIGHUP);
  stop_with(SIGQUIT);
}

TEST_P(Server, ApacheEvent) {
  start_apache("event");
  serve_pages();
  reload_with(SIGUSR1);
  stop_with(SIGTERM);
}

TEST_P(Server, ApachePrefork) {
  start_apache("prefork");
  serve_pages();
  reload_with(SIGUSR1);
  stop_with(SIGTERM);
}

TEST_P(Server, Haproxy) {
  const Backend backend(site);
  const Port name_server;
  site.define("UNUSED_PORT", name_server.text());
  start("haproxy", {"/usr/sbin/haproxy", "-W", "-db", "-f", site.configure("haproxy.cfg")});
  serve_pages();
  reload_with(SIGUSR2);
  // The master drops signals from when it executes itself again until its loop reaps the worker.
  server->await("the old worker's end",
                [&] { return server->so_far().err.find("Former worker") != std::string::npos; });
  stop_with(SIGUSR1);
}

TEST_P(Server, Redis) {
  start("redis", redis(site));
  await_reply("PING\r\n", "\r\n", "+PONG");
  EXPECT_EQ(site.port().ask("SET kept value\r\n"), "+OK\r\n");
  site.load("redis");
  // Clients that time out at once are served in the order of their addresses.
  const Command blocking{
      "redis-benchmark", "-p", site.port().text(), "-n", "200", "BLPOP", "none", "0.01"};
  EXPECT_EQ(Tandem::native().run(blocking).status, 0);
  await_reply("BGSAVE\r\n", "\r\n", "+Background saving started");
  server->await("the snapshot", [&] { return site.folder().has("dump.rdb"); });
  await_reply("BGREWRITEAOF\r\n", "\r\n", "+Background append only file rewriting");
  await_reply("INFO persistence\r\n", "\r\n\r\n",
              "aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0");
  EXPECT_EQ(site.port().ask("APPEND kept s\r\n"), ":6\r\n");
  stop_with(SIGTERM);

  EXPECT_EQ(Tandem::native().run({"redis-check-rdb", site.folder() / "dump.rdb"}).status, 0);
  start("redis", redis(site));
  await_reply("STRLEN kept\r\n", "\r\n", ":6");
  stop_with(SIGINT);
}

TEST_P(Server, Memcached) {
  start("memcached", servers::memcached(site));
  site.load("memcached");
  EXPECT_THAT(site.port().ask("stats\r\n", "END\r\n"), HasSubstr("STAT threads 4\r\n"));
  stop_with(SIGTERM);
}

TEST_P(Server, Beanstalkd) {
  start("beanstalkd", {"beanstalkd", "-b", ".", "-l", "127.0.0.1", "-p", site.port().text()});
  site.load("beanstalkd");
  server->signal(SIGUSR1);
  await_reply("put 0 0 60 1\r\nx\r\n", "\r\n", "DRAINING");
  stop_with(SIGTERM, 128 + SIGTERM);
}

TEST_P(Server, Go) {
  const auto& [policy, replicas] = GetParam();
  const auto command = fixture("go_server", {site.port().text(), site.folder() / "old"});
  site.await_server(server.emplace(Tandem{}.policy(policy).replicas(replicas), command));
  serve_pages();
  stop_with(SIGTERM);
}

const std::vector<Deployment> kShort{{"guarded", 2}, {"socket-rw", 3}, {"server", 2}, {"fast", 2}};
const std::vector<Deployment> kLong{{"guarded", 3}, {"socket-rw", 2}, {"server", 3}, {"fast", 3}};

INSTANTIATE_TEST_SUITE_P(Short, Server, testing::ValuesIn(kShort), CaseName{});
INSTANTIATE_TEST_SUITE_P(Long, Server, testing::ValuesIn(kLong), CaseName{});

// Lua prints a table as its address on the heap.
constexpr std::string_view kLeak = "EVAL \"return tostring({})\" 0\r\n";

TEST(RedisLeak, IsRealWithoutTandem) {
  Site site;
  auto server = Tandem::native().start(redis(site));
  server.await("Redis", [&] { return site.port().ask("PING\r\n") == "+PONG\r\n"; });
  EXPECT_THAT(site.port().ask(kLeak), HasSubstr("table: 0x"));
}

TEST(RedisLeak, NeverReachesTheClient) {
  for (const char* policy : {"guarded", "server"}) {
    SCOPED_TRACE(policy);
    Site site;
    auto server = Tandem{}.policy(policy).time_limit(10s).start(redis(site));
    server.await("Redis", [&] { return site.port().ask("PING\r\n") == "+PONG\r\n"; });
    EXPECT_EQ(site.port().ask(kLeak), "");
    const auto run = server.finish();
    EXPECT_EQ(run.status, kDiverged) << run;
  }
}

}  // namespace
}  // namespace tandem::test
