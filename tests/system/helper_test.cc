// --unreplicated, with a Perl whose output depends on its addresses.
#include <gmock/gmock.h>

#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

const std::string kUnlike = "perl -e 'print [] * 31 % 1000000007, qq(\\n)'";

Tandem with_helper(const std::string& pattern = "perl") {
  return Tandem{}.option("--unreplicated", pattern);
}

TEST(Helper, RunsOnceAndItsOutputIsAnInput) {
  const Command command = shell("echo \"got $(" + kUnlike + ")\"");
  EXPECT_EQ(Tandem{}.run(command).status, kDiverged);
  EXPECT_EQ(with_helper("python*").run(command).status, kDiverged);
  const Outcome run = with_helper().replicas(3).run(command);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, MatchesRegex("got [0-9]+\n"));
  EXPECT_THAT(run.event_lines, HasSubstr("/usr/bin/perl runs once"));
}

TEST(Helper, GivesItsStatusAndTakesSignals) {
  const Outcome run = with_helper().run(shell(R"(
      perl -e 'exit 3' || echo $?
      perl -e 'open F, ">up"; sleep 100' &
      until [ -e up ]; do sleep 0.01; done
      kill $!; wait $! 2>/dev/null || echo $?
      exec perl -e 'exit 4')"));
  EXPECT_EQ(run.out, "3\n143\n") << run;
  EXPECT_EQ(run.status, 4);
}

TEST(Helper, MayStartThreadsAndPrograms) {
  const Outcome run = with_helper().run(shell(R"(
      perl -Mthreads -e 'threads->create(sub { system "seq 3 | sort -r" })->join for 1..20' | wc -l)"));
  EXPECT_EQ(run.out, "60\n") << run;
}

TEST(Helper, IsNamedByItsScriptToo) {
  const Scratch folder;
  folder.write("tool", "#!/bin/sh\n" + kUnlike + "\n");
  EXPECT_EQ(with_helper("tool").in(folder).run(shell("chmod +x tool; ./tool")).status, 0);
}

TEST(Helper, IsNeverTheFirstProgramAndNeverOutlivesTandem) {
  EXPECT_EQ(with_helper().run({"perl", "-e", "print [] * 31 % 1000000007"}).status, kDiverged);
  EXPECT_EQ(with_helper().run(shell("perl -e 'fork or sleep 100'; :")).status, 0);
}

TEST(Helper, IsOutsideTheProgramsOwnPipes) {
  const Command command =
      shell("{ sleep 0.5; " + fixture("log_address")[0] + " 1 text; } | cat >/dev/null");
  EXPECT_EQ(with_helper("cat").run(command).status, kDiverged);
}

TEST(Helper, IsNotRunInAReplay) {
  const Recording recording;
  const Outcome run = recording.recorder()
                          .option("--unreplicated", "perl")
                          .run(shell("echo \"got $(" + kUnlike + ")\""));
  const Outcome again = recording.replay();
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.out, run.out);
}

}  // namespace
}  // namespace tandem::test
