// The monitor does not show through where tandem itself is confined, or a program is extreme.
#include <gmock/gmock.h>

#include "tests/harness/names.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

Outcome run_after(const Command& wrapper, const Command& arguments) {
  Command command = wrapper;
  std::ranges::copy(tandem_command(arguments), std::back_inserter(command));
  return Tandem::native().run(command);
}

using UnderPreset = testing::TestWithParam<std::string>;

TEST_P(UnderPreset, AnOuterFilterSeesNoCallThatLinuxLacks) {
  const Recording recording;
  for (const char* name : {"interrupted_timestamps", "spin_with_pause"}) {
    const Outcome run = run_after(
        fixture("allow_list"),
        {"run", "--policy", GetParam(), "--record", recording.path(), "--", fixture(name)[0]});
    EXPECT_EQ(run.out, "ok\n") << name << run;
    const Outcome again = run_after(fixture("allow_list"), {"replay", recording.path()});
    EXPECT_EQ(again.out, "ok\n") << name << again;
  }
}

TEST_P(UnderPreset, ALimitOnFileSizeBindsTheProgramAlone) {
  const Outcome run = run_after({"prlimit", "--fsize=1000:unlimited"},
                                {"run", "--policy", GetParam(), "--", "sh", "-c",
                                 "head -c 5000 /dev/zero > file; echo $?; wc -c < file"});
  EXPECT_EQ(run.out, "153\n1000\n") << run;
}

// Within the time limit, most of its 100 signals must come without the first one's wait.
TEST_P(UnderPreset, ALoopWithoutCallsGetsItsSignals) {
  for (const Command& arguments : {Command{}, Command{"long"}}) {
    const Outcome run = Tandem{}.policy(GetParam()).run(fixture("ticks_in_bare_loop", arguments));
    EXPECT_EQ(run.out, "ok\n") << run;
  }
}

INSTANTIATE_TEST_SUITE_P(Surroundings, UnderPreset, testing::Values("strict", "guarded", "fast"),
                         CaseName{});

TEST(Surroundings, AHardLimitOnFileSizeThatLeavesNoRoomIsNamed) {
  const Scratch folder;
  const Outcome run = Tandem::native().unprivileged().run(
      {"prlimit", "--fsize=100000", folder.copy(built_file("bin/tandem")), "run", "--", "true"});
  EXPECT_EQ(run.status, kOwnError);
  EXPECT_THAT(run.err, HasSubstr("the hard limit on file size is 100000"));
}

TEST(Surroundings, NothingOfTandemsNeedsMemoryThatBecomesExecutable) {
  const Outcome run =
      run_after(fixture("deny_write_execute"),
                {"run", "--heap", "diverse", "--observer", "perl", "--events", "/dev/stderr", "--",
                 "perl", "-e", "syswrite STDOUT, 1 for 1..300"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, std::string(300, '1'));
  // Without a courier, those writes would have been in lockstep.
  EXPECT_THAT(run.err, testing::ContainsRegex("(confirm|deferred).:[0-9]{3}"));
  EXPECT_THAT(run.err, testing::Not(HasSubstr("observer")));
}

TEST(Surroundings, EpollSetsMayComeAndGoForEver) {
  for (const char* policy : {"guarded", "fast"}) {
    const Outcome run = run_after({"prlimit", "--nofile=1024"},
                                  {"run", "--policy", policy, "--", fixture("epoll_churn")[0]});
    EXPECT_EQ(run.out, "ok\n") << run;
  }
}

}  // namespace
}  // namespace tandem::test
