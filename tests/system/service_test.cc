// The servers of tests/services/, each with its real client, and with its config if it has one.
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/harness/names.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using Service = testing::TestWithParam<std::string>;

void expect_to_serve(const std::string& name, const std::string& policy) {
  Command command{
      source_file("tests/services/run.sh"), name, built_file("bin/tandem"), "run", "-p", policy};
  if (const std::string config = source_file("configs/" + name + ".yaml");
      std::filesystem::exists(config))
    command.insert(command.end(), {"-c", config});
  command.emplace_back("--");
  const Outcome run = Tandem::native().time_limit(180s).run(command);
  EXPECT_EQ(run.status, 0) << policy << run;
  // A config may contain an alarm, so that the status does not show it.
  EXPECT_EQ(run.err.find("tandem: divergence"), std::string::npos) << policy << run;
}

TEST_P(Service, ServesItsClient) {
  if (Tandem::native().run({"unshare", "--net", "--mount", "--ipc", "true"}).status != 0)
    GTEST_SKIP() << "it takes root to give a server a network of its own";
  expect_to_serve(GetParam(), "guarded");
  if (full_form()) expect_to_serve(GetParam(), "server");
}

INSTANTIATE_TEST_SUITE_P(Debian, Service,
                         testing::Values("apache-overwrite", "apache-tls", "bind9",
                                         "haproxy-websocket", "lighttpd-lua", "nsd", "python-pool",
                                         "redis-crash", "redis-io-threads", "sqlite", "sshd",
                                         "unbound", "vsftpd"),
                         CaseName{});

INSTANTIATE_TEST_SUITE_P(Long, Service,
                         testing::Values("caddy", "dnsmasq", "dovecot", "exim", "gunicorn", "java",
                                         "mariadb", "mosquitto", "node", "php-fpm", "postgresql",
                                         "rsync", "ruby", "slapd", "squid", "uwsgi", "varnish"),
                         CaseName{});

}  // namespace
}  // namespace tandem::test
