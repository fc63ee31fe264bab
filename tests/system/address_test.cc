// What the options for programs that show or use their own addresses let pass, and what not.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "tests/harness/names.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kEmptyLines(20, '\n');
const std::string kMaskedLog =
    kEmptyLines + "at 0xxxxxxxxxxxxx, 0000xxxxxxxxxxxx and xxxxxxxxxxxxxxx; id 0123456789abcdef\n";

Command log_address(const std::string& target, const std::string& form = "text") {
  return fixture("log_address", {target, form});
}

using AddressInLog = testing::TestWithParam<std::string>;

TEST_P(AddressInLog, IsMaskedWhole) {
  const Outcome run = Tandem{}.policy(GetParam()).replicas(3).run(log_address("2"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.err, kMaskedLog);
  EXPECT_THAT(run.event_lines, HasSubstr("address-masked"));

  const Scratch folder;
  EXPECT_EQ(Tandem{}.policy(GetParam()).in(folder).run(log_address("a.log", "raw")).status, 0);
  EXPECT_EQ(folder.read("a.log"), kEmptyLines + "raw" + std::string(8, '\0'));
}

TEST_P(AddressInLog, ExcusesNoOtherDifference) {
  const Scratch folder;
  const Outcome run = Tandem{}.policy(GetParam()).in(folder).run(log_address("a.log", "hashed"));
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_EQ(folder.read("a.log"), kEmptyLines);
}

INSTANTIATE_TEST_SUITE_P(Presets, AddressInLog,
                         testing::Values("strict", "guarded", "server", "fast"), CaseName{});

TEST(Addresses, StopARunOutsideItsLogs) {
  EXPECT_EQ(Tandem{}.run(log_address("1")).status, kDiverged);
  EXPECT_EQ(Tandem{}.run(log_address("data")).status, kDiverged);
  EXPECT_EQ(Tandem{}.run(shell("exec " + log_address("1")[0] + " 1 text >&2")).status, kDiverged);
  EXPECT_EQ(Tandem{}.option("--addresses", "stop").run(log_address("2")).status, kDiverged);
}

TEST(Addresses, AreMaskedWhereTheOperatorSays) {
  const Scratch folder;
  EXPECT_EQ(Tandem{}.in(folder).option("--logs", "da?a").run(log_address("data")).status, 0);
  EXPECT_EQ(folder.read("data"), kMaskedLog);
  EXPECT_EQ(Tandem{}.option("--logs", "/**/notes").run(log_address("notes")).status, 0);
  EXPECT_EQ(Tandem{}.option("--logs", "/**/notes").run(log_address("data")).status, kDiverged);
  EXPECT_EQ(Tandem{}.option("--addresses", "mask").run(log_address("1")).out, kMaskedLog);
}

TEST(Addresses, AreMaskedInAReplayToo) {
  const Recording recording;
  ASSERT_EQ(recording.recorder().run(log_address("2")).err, kMaskedLog);
  const Outcome again = recording.replay();
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.err, kMaskedLog);
}

TEST(OwnPipe, IsNoneOnceAnEndCouldBeOutside) {
  for (const char* policy : {"guarded", "fast"}) {
    const auto run = [policy](const char* way) {
      return Tandem{}.policy(policy).run(fixture("pointer_to_outsider", {way}));
    };
    EXPECT_THAT(run("kept").event_lines, HasSubstr("own-pipe"));
    EXPECT_EQ(run("kept").status, 0);
    EXPECT_EQ(run("passed").status, kDiverged);
    EXPECT_EQ(run("named").status, kDiverged);
  }
}

TEST(OwnPipe, DoesNotLaunderAnAddress) {
  const Outcome run = Tandem{}.run(shell(log_address("1")[0] + " 1 text | cat"));
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_THAT(run.out, Not(HasSubstr("at 0x")));
}

TEST(OwnPipe, WorksThroughAChangeOfLeader) {
  for (const char* crash : {"crash:0:read:5", "crash:0:write:4"}) {
    const Outcome run = Tandem{}
                            .replicas(3)
                            .option("--on-divergence", "failover")
                            .option("--inject", crash)
                            .run(fixture("pointer_to_itself"));
    EXPECT_EQ(run.out, "ok\n") << run;
    EXPECT_EQ(run.events("divergence").size(), 1);
  }
}

TEST(UncheckedFile, GetsTheLeadersBytesAndNoOtherFileDoes) {
  const Scratch folder;
  const Outcome run =
      Tandem{}.in(folder).option("--unchecked-files", "data").run(log_address("data", "hashed"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_GT(folder.read("data").size(), kEmptyLines.size());
  EXPECT_THAT(run.event_lines, HasSubstr("unchecked-file"));
  EXPECT_EQ(Tandem{}.option("--unchecked-files", "data").run(log_address("other", "hashed")).status,
            kDiverged);
}

TEST(Seeds, OfLuaAreTheSameInAllReplicas) {
  const Outcome run = Tandem{}.run(fixture("static_lua"));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, HasSubstr("key"));
}

TEST(Window, ThatHoldsAReservationKeepsItsAddressesApart) {
  const Command leak = fixture("large_reservation", {"leak"});
  const Outcome common = Tandem{}.run(leak);
  EXPECT_EQ(common.status, 0) << common;
  EXPECT_THAT(common.event_lines, HasSubstr("--window"));

  const Recording recording;
  const Tandem roomy = Tandem{}.replicas(3).option("--window", "10");
  const Outcome stopped = Tandem(roomy).option("--record", recording.path()).run(leak);
  EXPECT_EQ(stopped.status, kDiverged) << stopped;
  EXPECT_EQ(stopped.out, "");
  EXPECT_THAT(recording.replay().err, Not(HasSubstr("does not happen again")));

  const Outcome quiet = roomy.run(fixture("large_reservation"));
  EXPECT_EQ(quiet.out, "ok\n") << quiet;
  EXPECT_THAT(quiet.event_lines, Not(HasSubstr("fixed-address")));
}

TEST(Window, ThatIsTooLargeForAllReplicasIsRefused) {
  const Outcome run = Tandem{}.replicas(4).option("--window", "10").run({"true"});
  EXPECT_EQ(run.status, kOwnError);
  EXPECT_THAT(run.err, HasSubstr("4 windows of 10 TiB do not fit"));
}

Tandem with_common_data() { return Tandem{}.option("--layout", "code"); }

TEST(CodeLayout, LetsOutputDependOnTheAddressesOfData) {
  const Command hashes = {"perl", "-e", "$list = []; print $list * 31 % 1000000007"};
  EXPECT_EQ(Tandem{}.run(hashes).status, kDiverged);
  const Outcome run = with_common_data().run(hashes);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.event_lines, HasSubstr("common-data"));
  EXPECT_THAT(run.event_lines, Not(HasSubstr("fixed-address")));
}

TEST(CodeLayout, StillStopsALeakOfCode) {
  const Outcome run = with_common_data().run(fixture("leak_pointer"));
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_EQ(run.out, "");
}

TEST(CodeLayout, RunsAndReplaysAwkwardPrograms) {
  for (const char* name : {"dlopen_code", "generated_code", "memory_calls", "proc_maps",
                           "signal_faults", "spawn", "thread_arenas"}) {
    const Recording recording;
    const Outcome run = with_common_data().option("--record", recording.path()).run(fixture(name));
    EXPECT_EQ(run.status, 0) << name << run;
    EXPECT_EQ(recording.replay().out, "ok\n") << name;
  }
}

}  // namespace
}  // namespace tandem::test
