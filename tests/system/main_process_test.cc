// --ends-with: tandem ends as the process that a service manager would watch.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "ghumvee/platform/base/read_file.h"
#include "tests/harness/operator.h"
#include "tests/harness/procfs.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

Tandem ending_with(const std::string& process) { return Tandem{}.option("--ends-with", process); }

// Runs a script of the shell's, in which `tandem` is the command.
Outcome as_manager(const std::string& script) {
  return Tandem::native().run(
      shell(fmt::format("PATH={}:$PATH; mkfifo go; {}", built_file("bin"), script)));
}

TEST(EndsWith, ADaemonGivesTheStatusOfItsLastSuccessor) {
  const Command twice = shell("(sleep 0.1; (sleep 0.1; exit 3) & ) &");
  EXPECT_EQ(ending_with("daemon").run(twice).status, 3);
  EXPECT_EQ(Tandem{}.run(twice).status, 0);
}

TEST(EndsWith, APidFileTellsTheDaemonFromASideProcess) {
  const Outcome run = as_manager(R"((
      { tandem run --ends-with daemon --daemon-pid-file pid -- sh -c '
          { read line <go; echo side; } & (sleep 0.1; exit 3) & echo $! >pid' || echo $?
        echo >go; }) | cat)");
  EXPECT_EQ(run.out, "3\nside\n") << run;
}

TEST(EndsWith, TheProcessThatWasStartedIsOutOfTheProgramsReach) {
  auto run = ending_with("first").start(
      {"perl", "-e",
       R"(chomp($pid = <STDIN>); print kill(9, $pid), open(M, "</proc/$pid/mem") + 0)"});
  run.send(fmt::format("{}\n", run.pid()));
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "00");
}

TEST(EndsWith, TheProgramKeepsItsParentAndItsTerminal) {
  EXPECT_EQ(
      as_manager("trap 'echo told' USR1; tandem run --ends-with first -- sh -c 'kill -USR1 $PPID'")
          .out,
      "told\n");
  EXPECT_THAT(
      as_manager(
          R"(script -qec "tandem run --ends-with first -- sh -c 'echo seen >/dev/tty'" /dev/null)")
          .out,
      HasSubstr("seen"));
}

TEST(EndsWith, AMonitorThatStaysLeavesTheNextRunsRecordingAlone) {
  const Outcome run = as_manager(R"((
      { tandem run --ends-with first --record rec -- sh -c '{ read line <go; ls / >list; } &'
        tandem run --record rec -- echo second
        echo >go; }) | cat; tandem replay rec)");
  EXPECT_EQ(run.out, "second\nsecond\n") << run;
  EXPECT_EQ(run.status, 0);
}

TEST(EndsWith, TandemDiesOfTheProgramsSignalButNotOfItsStatus) {
  const auto ending_of = [](const std::string& script) {
    Command command{"perl", "-e", "system @ARGV; print $?"};
    std::ranges::copy(tandem_command({"run", "--ends-with", "first", "sh", "-c", script}),
                      std::back_inserter(command));
    return std::stoi(Tandem::native().run(command).out);
  };
  EXPECT_EQ(ending_of("kill -TERM $$"), SIGTERM);
  EXPECT_EQ(ending_of("exit 143"), W_EXITCODE(143, 0));
}

TEST(EndsWith, AnAlarmAndAnErrorKeepTheirStatuses) {
  EXPECT_EQ(ending_with("first").run({"perl", "-e", "print \\1"}).status, kDiverged);
  EXPECT_EQ(ending_with("daemon").run({"no-such-program"}).status, kNotFound);
}

TEST(EndsWith, OthersOutliveTheFirstProcessAndTheNextRunGetsTheSocket) {
  for (const char* options : {"", "--unreplicated dash"}) {
    const Outcome run = as_manager(fmt::format(
        R"(({{ tandem run --ends-with first --control socket {} -- \
                 bash -c 'dash -c "{{ read line <go; echo outlived; }} &"; exit 4' || echo $?
               tandem run --control socket -- echo again
               echo >go; }}) | cat)",
        options));
    EXPECT_EQ(run.out, "4\nagain\noutlived\n") << options << run;
  }
}

// Real-time signals queue, so a second copy would show.
TEST(EndsWith, ASignalToBothOfTandemsProcessesArrivesOnce) {
  auto run = ending_with("first").start({"perl", "-MPOSIX", "-e", R"($| = 1;
      sigaction(SIGRTMIN, POSIX::SigAction->new(sub { print "got " }));
      $SIG{USR1} = sub { exit }; print "up "; sleep 1 while 1)"});
  run.await_output("up");
  const pid_t monitor = children_of(run.pid()).at(0);
  kill(monitor, SIGSTOP);
  kill(monitor, SIGRTMIN);
  run.signal(SIGRTMIN);
  run.await("the passing on", [&] {
    return read_field(fmt::format("/proc/{}/status", run.pid()), "ShdPnd", 16) == 0;
  });
  kill(monitor, SIGCONT);
  run.await_output("got");
  run.signal(SIGUSR1);
  EXPECT_EQ(run.finish().out, "up got ");
}

TEST(EndsWith, ReplicasDieWithTheProcessThatWasStarted) {
  auto run = ending_with("first").start({"sleep", "600"});
  const std::vector<pid_t> replicas = run.replicas();
  run.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(replicas, is_running); }));
  EXPECT_EQ(run.finish().status, 128 + SIGKILL);
}

TEST(EndsWith, SystemdHearsThatProcessOnceTheDaemonHasForked) {
  Mailbox manager;
  auto run = Tandem::native().start(shell(fmt::format(
      R"(export NOTIFY_SOCKET={} WATCHDOG_USEC=30000 WATCHDOG_PID=$$
         exec {} run --ends-with daemon --ready forked -- \
           sh -c 'echo $((WATCHDOG_PID == $$)); read line; sleep 600 &')",
      manager.path(), built_file("bin/tandem"))));
  const auto has_heard = [&](const char* line) {
    return count_of(fmt::format("{} {}\n", run.pid(), line), manager.received()) != 0;
  };
  run.await_output("1\n");
  run.await("the watchdog", [&] { return has_heard("WATCHDOG=1"); });
  EXPECT_FALSE(has_heard("READY=1"));
  run.send("fork\n");
  run.await("readiness", [&] { return has_heard("READY=1"); });
  run.signal(SIGTERM);
  EXPECT_EQ(run.finish().status, 128 + SIGTERM);
}

TEST(EndsWith, ADaemonThatLeavesNothingRunningIsReadyToo) {
  Mailbox manager;
  as_manager(fmt::format("NOTIFY_SOCKET={} tandem run --ends-with daemon --ready forked true",
                         manager.path()));
  EXPECT_THAT(manager.received(), HasSubstr("READY=1"));
}

TEST(Activation, ThePidfdsNumberNamesTheProgram) {
  const std::string own_id = "os.fstat(os.pidfd_open(os.getpid())).st_ino";
  const std::string activate = fmt::format(
      "import os, sys; os.environ['LISTEN_PIDFDID'] = str({}); os.execv(sys.argv[1], sys.argv[1:])",
      own_id);
  for (const char* ending : {"all", "first"}) {
    const Outcome run = Tandem::native().run(
        {"/usr/bin/python3", "-c", activate, built_file("bin/tandem"), "run", "--ends-with", ending,
         "/usr/bin/python3", "-c",
         fmt::format("import os; print(os.environ['LISTEN_PIDFDID'] == str({}))", own_id)});
    EXPECT_THAT(run.out, HasSubstr("True")) << run;
  }
}

}  // namespace
}  // namespace tandem::test
