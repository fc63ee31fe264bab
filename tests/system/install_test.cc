// What `cmake --install` leaves below a prefix, which is also what the package holds.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "ghumvee/platform/base/version.h"
#include "tests/harness/operator.h"
#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Installed : public testing::Test {
 protected:
  void SetUp() override {
    const auto run =
        Tandem::native().run({"cmake", "--install", built_file(""), "--prefix", prefix.path()});
    ASSERT_EQ(run.status, 0) << run;
  }

  // Both its output and its complaints.
  std::string output_of(const std::string& script) {
    const auto run = Tandem::native().in(prefix).run(shell(script));
    EXPECT_EQ(run.status, 0) << run;
    return run.out + run.err;
  }

  const Scratch prefix;
};

TEST_F(Installed, ProtectsNginxForAnOrdinaryUser) {
  Site site;
  site.define("IF_ROOT", "#");
  Command command{prefix / "bin/tandem", "run", "-c", prefix / "share/tandem/configs/nginx.yaml"};
  for (const std::string& word : servers::nginx(site)) command.push_back(word);
  auto run = Tandem::native().unprivileged().start(command);
  site.await_server(run);
  EXPECT_EQ(site.fetch(), site.page());
  EXPECT_EQ(children_of(run.pid()).size(), 2);
  run.signal(SIGQUIT);
  EXPECT_EQ(run.finish().status, 0);
  EXPECT_THAT(output_of("bin/tandem redteam --list; cat share/tandem/policies/server.yaml"),
              HasSubstr("deferred"));
}

TEST_F(Installed, HasAUnitThatSystemdAccepts) {
  // systemd looks for the command in /usr/bin and /usr/local/bin only.
  EXPECT_EQ(
      output_of(
          R"(sed "s|^\(Exec.*=\)tandem|\1$PWD/bin/tandem|" lib/systemd/system/tandem@.service \
                           >tandem@nginx.service
                         MANPATH=$PWD/share/man systemd-analyze verify ./tandem@nginx.service)"),
      "");
}

// `./dev vm walk` has the real systemd.
TEST_F(Installed, WritesDropInsThatSystemdAccepts) {
  for (const char* unit :
       {"nginx", "lighttpd", "redis-server", "memcached", "haproxy", "named", "ssh"}) {
    EXPECT_EQ(output_of(fmt::format(
                  R"(unit={}.service; mkdir -p mock $unit.d; cp /lib/systemd/system/$unit .
        printf '#!/bin/sh\necho "Id=%s\nLoadState=loaded\nFragmentPath=%s"' $unit $unit >mock/systemctl
        chmod +x mock/systemctl
        PATH=mock:$PATH bin/tandem protect --print $unit >$unit.d/zz-tandem.conf
        grep -c "^ExecStart=$PWD/bin/tandem run .* -- /usr/" $unit.d/zz-tandem.conf
        systemd-analyze verify --man=no --recursive-errors=no ./$unit)",
                  unit)),
              "1\n")
        << unit;
  }
}

TEST(Package, PassesLintian) {
  const Scratch folder;
  const auto run = Tandem::native().in(folder).time_limit(300s).run(shell(fmt::format(
      "cpack --config {} -B . >/dev/null; lintian --fail-on error,warning tandem_*.deb; "
      "dpkg-deb --fsys-tarfile tandem_*.deb | tar -xO ./usr/share/doc/tandem/changelog.gz | zcat",
      built_file("CPackConfig.cmake"))));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, testing::StartsWith(fmt::format("tandem ({})", kVersion)));
}

TEST_F(Installed, HasAManPageForEachCommand) {
  EXPECT_EQ(output_of("for page in share/man/man1/*; do man --warnings -l $page >/dev/null; done"),
            "");
  EXPECT_THAT(output_of("MANPATH=$PWD/share/man man tandem tandem-run tandem-ctl"),
              AllOf(HasSubstr("tandem-doctor(1)"), HasSubstr("--restart-limit N"),
                    HasSubstr("tandem ctl evict [OPTIONS] NUMBER")));
}

TEST_F(Installed, CompletesInBash) {
  const auto offers = [&](const std::string& words) {
    return output_of(fmt::format(R"(set +eu; . share/bash-completion/completions/tandem
        COMP_WORDS=(tandem {}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _tandem; printf %s "${{COMPREPLY[*]}}")",
                                 words));
  };
  EXPECT_EQ(offers("doc"), "doctor");
  EXPECT_EQ(offers("ctl --control x ti"), "tighten");
  EXPECT_EQ(offers("ctl tighten gu"), "guarded");
  EXPECT_EQ(offers("run -n 2 --restart-l"), "--restart-limit");
  EXPECT_EQ(offers("run --restart o"), "on off");
  EXPECT_EQ(offers("run -p = str"), "strict");
  EXPECT_THAT(offers("run -- redis-se"), HasSubstr("redis-server"));
  EXPECT_EQ(offers("run ls --restart-l"), "");
}

}  // namespace
}  // namespace tandem::test
