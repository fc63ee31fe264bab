// What policy authors use: allowlists, conditions on arguments, `log` and `kill`, and the warnings.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/procfs.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

class PolicyRules : public testing::Test {
 protected:
  std::string policy(const std::string& rules, const std::string& name = "policy.yaml") {
    return folder.write(name, "version: 1\nextends: server\nrules:\n" + rules);
  }
  Tandem under(const std::string& rules) { return Tandem{}.policy(policy(rules)).in(folder); }

  std::string allowlist_from(const Outcome& run) {
    const Outcome learned =
        run_tandem({"policy", "learn", "--allowlist", folder.write("events", run.event_lines)});
    EXPECT_EQ(learned.status, 0) << learned;
    EXPECT_EQ(learned.err, "");
    return folder.write("learned.yaml", learned.out);
  }

  Scratch folder;
};

Outcome load_and_reload_nginx(const Tandem& tandem) {
  Site site;
  Background server = tandem.start(servers::nginx(site));
  site.await_server(server);
  server.await("the page", [&] { return site.fetch() == site.page(); });
  site.load_http();
  const std::vector<pid_t> old_family = children_of(server.replicas().front());
  site.reconfigure();
  server.signal(SIGHUP);
  // nginx lets its old workers accept for another 100 ms, and they then drop their clients.
  server.await("the end of the old workers", [&] {
    return std::ranges::none_of(old_family, [](pid_t pid) {
      return read_file("/proc/" + std::to_string(pid) + "/cmdline").starts_with("nginx: worker");
    });
  });
  EXPECT_EQ(site.fetch(), site.page());
  site.load_http();
  server.signal(SIGQUIT);
  return server.finish();
}

TEST_F(PolicyRules, AnAllowlistRunsNginxAndDeniesAnExec) {
  const std::string learned = allowlist_from(load_and_reload_nginx(for_nginx()));
  EXPECT_EQ(run_tandem({"policy", "check", learned}).err, "");
  EXPECT_THAT(run_tandem({"policy", "diff", "server", learned}).out,
              testing::StartsWith("nothing is weaker\n"));

  const Outcome served = load_and_reload_nginx(for_nginx().policy(learned));
  EXPECT_EQ(served.status, 0) << served;
  EXPECT_THAT(served.events("denied"), testing::IsEmpty());

  const Outcome run = Tandem{}.policy(learned).run({"env", "/bin/echo", "escaped"});
  EXPECT_EQ(run.status, 126) << run;
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.events("divergence"), testing::IsEmpty());
  ASSERT_FALSE(run.events("denied").empty());
  EXPECT_EQ(run.events("denied").back()["call"], "execve");
}

TEST_F(PolicyRules, AnAllowlistHasTheCallsOfAllProcessesAndRoutes) {
  for (const std::string name : {"fork_wait", "thread_waits", "inheriting_mutex", "spawn",
                                 "signal_stop_continue", "cpu_timestamp", "sockets"}) {
    const Outcome first = Tandem{}.policy("server").run(fixture(name));
    const Outcome second = Tandem{}.policy(allowlist_from(first)).run(fixture(name));
    EXPECT_EQ(second.status, 0) << name << second;
    EXPECT_THAT(second.events("denied"), testing::IsEmpty()) << name;
  }
}

TEST_F(PolicyRules, AnAllowlistHasACallThatNeverReturned) {
  const Outcome run = Tandem{}.policy("server").run(fixture("ruled_calls", {"waiter"}));
  EXPECT_THAT(read_file(allowlist_from(run)), HasSubstr(" pause,"));
}

TEST_F(PolicyRules, SocketsGoByWhatTheKernelWouldMake) {
  const Outcome run = under(R"(
- {classes: descriptor, families: [AF_INET, AF_UNIX], types: SOCK_DGRAM, route: deny, errno: EKEYREJECTED}
- {calls: socket, families: AF_PACKET, route: deny, errno: EKEYREJECTED}
)")
                          .run(fixture("ruled_calls", {"sockets"}));
  EXPECT_EQ(run.out, "refused\nrefused\nrefused\nrefused\nrefused\nrefused\nran\nran\n") << run;
}

TEST_F(PolicyRules, CodeCanBeRefusedButForFiles) {
  const Outcome run = under(R"(
- {classes: memory, protection: PROT_EXEC, route: deny, errno: EKEYREJECTED}
- {calls: mmap, operations: file, route: lockstep}
)")
                          .run(fixture("ruled_calls", {"code"}));
  EXPECT_EQ(run.out, "refused\nrefused\nrefused\nran\nran\n") << run;
}

TEST_F(PolicyRules, ADenialTellsWhoAskedForWhat) {
  const Command command = shell("echo $$; exec mkdir hidden-name");
  const Outcome run = under("- {calls: mkdir, route: deny}").run(command);
  const json event = run.events("denied").at(0);
  EXPECT_EQ(event["errno"], "EPERM");
  EXPECT_EQ(event["pid"], std::stoi(run.out));
  EXPECT_EQ(event["arguments"], json({"\"hidden-name\"", "0777"}));
  EXPECT_THAT(event["backtrace"].at(0), HasSubstr("mkdir"));

  const Outcome quiet = under(
                            "- {calls: [openat], paths: '**/hidden-name', route: log}\n"
                            "- {calls: mkdir, route: deny}")
                            .option("--payloads", "off")
                            .run(shell("mkdir hidden-name || touch hidden-name"));
  EXPECT_EQ(quiet.events("denied").size() + quiet.events("logged").size(), 2) << quiet;
  EXPECT_THAT(quiet.event_lines, Not(HasSubstr("hidden-name")));
}

TEST_F(PolicyRules, LogLetsACallRunThatWasRelaxed) {
  const Outcome run = under("- {calls: uname, route: log}").run({"uname"});
  EXPECT_EQ(run.out, "Linux\n") << run;
  EXPECT_EQ(run.events("logged").at(0)["call"], "uname");
  EXPECT_EQ(run.events("logged").at(0)["rule"], folder / "policy.yaml:4");
}

TEST_F(PolicyRules, AProgramCannotFloodTheEvents) {
  const Outcome run = under("- {calls: mkdir, route: log}\n- {calls: rmdir, route: deny}")
                          .run(fixture("ruled_calls", {"flood"}));
  EXPECT_EQ(run.events("logged").size(), 64);
  EXPECT_EQ(run.events("denied").size(), 1);
  EXPECT_EQ(count_of("too-many-reports", run.event_lines), 1);
  EXPECT_THAT(run.events("logged").at(0)["arguments"].at(0), HasSubstr("\\x1b[2J"));
  EXPECT_EQ(run.stats()["calls"]["deny"], 3000 + run.events("unsupported").size());
}

TEST_F(PolicyRules, KillEndsOnlyTheCallerAndLosesNoOutput) {
  for (const std::string mode : {"stop", "vote", "failover"}) {
    const Outcome run = under("- {calls: mkdir, route: kill}")
                            .replicas(3)
                            .option("--on-divergence", mode)
                            .run(fixture("ruled_calls", {"child"}));
    EXPECT_EQ(run.status, 0) << run;
    EXPECT_EQ(count_of("before\n", run.out), 40);
    EXPECT_THAT(run.out, testing::EndsWith("before\nstatus 137\n"));
    EXPECT_FALSE(folder.has("made"));
    EXPECT_EQ(run.events("denied").at(0)["route"], "kill");
    EXPECT_EQ(run.events("divergence").size() + run.events("eviction").size(), 0) << run;
  }
}

TEST_F(PolicyRules, AKillIsReplayed) {
  const Recording recording;
  const Outcome run = recording.recorder()
                          .policy(policy("- {calls: mkdir, route: kill}"))
                          .run(fixture("ruled_calls", {"self"}));
  EXPECT_EQ(run.status, 128 + SIGKILL) << run;
  const Outcome replay = recording.replay();
  EXPECT_EQ(replay.status, run.status) << replay;
  EXPECT_EQ(replay.out, run.out);
}

TEST_F(PolicyRules, TighteningAddsConditionsAndNeverLosesOne) {
  const std::string socket = folder / "control";
  const auto tighten = [&](const std::string& rules, Command words = {}) {
    words.insert(words.begin(),
                 {"ctl", "tighten", policy(rules, "next.yaml"), "--control", socket});
    return run_tandem(words);
  };
  for (const char* name : {"a", "b", "c"}) folder.write(name, std::string(name) + "\n");
  Background run =
      Tandem{}
          .policy("server")
          .in(folder)
          .option("--control", socket)
          .start(shell("echo ready; while read f; do read l <$f && echo $l || echo no $f; done"));
  run.await_output("ready");
  const std::string deny_a = "- {calls: openat, paths: '**/a', route: deny}\n";
  EXPECT_EQ(tighten(deny_a).status, 0);
  run.send("a\nb\n");
  run.await_output("no a\nb\n");

  EXPECT_THAT(tighten("").err, HasSubstr("for /a would go from deny (EPERM) to "));
  EXPECT_THAT(tighten("- {calls: openat, paths: '**/a', route: log}").err, HasSubstr("is looser"));
  EXPECT_EQ(tighten("- {calls: openat, paths: '**/b', route: kill}", {"--keep-stricter"}).status,
            0);
  run.send("c\na\nb\n");
  const Outcome outcome = run.finish();
  EXPECT_THAT(outcome.out, testing::EndsWith("c\nno a\n"));
  EXPECT_EQ(outcome.status, 128 + SIGKILL) << outcome;
}

TEST_F(PolicyRules, CheckWarnsAndStillPasses) {
  const Outcome run = run_tandem({"policy", "check", policy("- {calls: execve, route: deny}")});
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, HasSubstr(": ok; "));
  EXPECT_EQ(run.err, "tandem: warning: " + folder / "policy.yaml" +
                         ":4: this refuses execve, but leaves a twin open: execveat\n");
}

TEST_F(PolicyRules, ARuleFromNoLoadedFileGetsAWarning) {
  const std::string rules = folder.write("x.rules", R"(version 1
rule own: follower getuid from "true" or program -> run
rule absent: follower getgid from "libc.so*" or "libabsent.so*" -> run
)");
  const Outcome check = run_tandem({"rules", "check", rules});
  EXPECT_EQ(check.status, 0);
  EXPECT_THAT(check.err, HasSubstr("x.rules:2: in the rule own, from 'true' is unlike"));

  const Outcome run = Tandem{}.option("--rules", rules).run({"true"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(count_of("rule-never-matches", run.event_lines), 2) << run;
  EXPECT_THAT(run.err, HasSubstr("from 'true' names the executable"));
  EXPECT_THAT(run.err, HasSubstr("x.rules:3: in the rule absent, from 'libabsent.so*' names no"));
}

}  // namespace
}  // namespace tandem::test
