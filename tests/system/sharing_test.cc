// Memory that processes share by name, and files that change while they are mapped.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/shm.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "ghumvee/platform/base/read_file.h"
#include "tests/harness/names.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class PosixMemory {
 public:
  PosixMemory() = default;
  ~PosixMemory() { std::filesystem::remove(path); }
  PosixMemory(const PosixMemory&) = delete;
  PosixMemory& operator=(const PosixMemory&) = delete;

  const std::string path = "/dev/shm/tandem-test-" + std::to_string(getpid());
};

void expect_ok(const Outcome& run) {
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "ok\n");
}

class SharedMemory : public testing::TestWithParam<std::string> {
 protected:
  static Tandem tandem() {
    return GetParam() == "native" ? Tandem::native() : Tandem{}.policy(GetParam());
  }
};

TEST_P(SharedMemory, OfSystemVWorksAcrossForkAndExec) {
  expect_ok(tandem().run(fixture("share_segment")));
}

TEST_P(SharedMemory, OfAMemfdHoldsPointers) { expect_ok(tandem().run(fixture("share_memfd"))); }

TEST_P(SharedMemory, OfPosixMakesProgramsTakeTurns) {
  const PosixMemory memory;
  expect_ok(tandem().run(fixture("share_by_name", {memory.path})));
  EXPECT_THAT(read_file(memory.path), HasSubstr("lasting"));
}

TEST_P(SharedMemory, MakesThoseTakeTurnsThatMapItAtOnce) {
  const PosixMemory memory;
  expect_ok(tandem().run(fixture("share_by_name", {memory.path, "at_once"})));
}

TEST_P(SharedMemory, OfANamedFileLasts) {
  const Scratch folder;
  expect_ok(tandem()
                .in(folder)
                .option("--shared-files", "table")
                .run(fixture("share_by_name", {"table"})));
  EXPECT_THAT(folder.read("table"), HasSubstr("lasting"));
}

INSTANTIATE_TEST_SUITE_P(Presets, SharedMemory,
                         testing::Values("native", "strict", "guarded", "fast"), CaseName{});

TEST(OwnMemory, OutlastsALeader) {
  const PosixMemory memory;
  const Outcome run = Tandem{}
                          .replicas(3)
                          .option("--on-divergence", "failover")
                          .option("--inject", "crash:0:pwrite64")
                          .run(fixture("share_by_name", {memory.path}));
  expect_ok(run);
  EXPECT_EQ(run.events("divergence").size(), 1) << run;
}

TEST(OwnMemory, ShowsAnOutsiderOnlyWhatTheReplicasAgreeOn) {
  for (const char* call : {"msync", "munmap", "exit"}) {
    const PosixMemory memory;
    expect_ok(Tandem{}.run(fixture("share_address", {memory.path, call})));
    EXPECT_EQ(read_file(memory.path), "a number" + std::string(8, '\0')) << call;
  }
}

TEST(OwnMemory, EndsARecordingAndNotTheRun) {
  const Recording recording;
  const Outcome run = recording.recorder().run(fixture("share_memfd"));
  expect_ok(run);
  EXPECT_THAT(run.event_lines, HasSubstr("shares memory by name"));
}

TEST(AnOutsidersMemory, IsRefused) {
  const PosixMemory memory;
  ASSERT_EQ(Tandem::native().run(shell("echo outsider >" + memory.path)).status, 0);
  const Outcome mapped = Tandem{}.run(fixture("share_address", {memory.path, "exit"}));
  EXPECT_EQ(mapped.status, 1);
  EXPECT_THAT(mapped.err, HasSubstr("--shared-files allows it"));

  const int id = shmget(IPC_PRIVATE, 4096, 0600);
  const Outcome attached = Tandem{}.run(fixture("share_segment", {std::to_string(id)}));
  shmctl(id, IPC_RMID, nullptr);
  EXPECT_EQ(attached.status, 1);
  EXPECT_THAT(attached.err, HasSubstr("System V segment was refused"));
}

TEST(SharedFile, IsComparedBeforeItIsSyncedUnmappedOrRead) {
  for (const std::string call : {"msync", "fsync", "munmap", "read", "exit"}) {
    const Outcome run = Tandem{}
                            .policy("fast")
                            .option("--shared-files", "table")
                            .run(fixture("share_address", {"table", call}));
    ASSERT_EQ(run.status, kDiverged) << call << run;
    EXPECT_EQ(run.events("divergence").at(0).at("reason"), "shared-file");
    EXPECT_THAT(run.err, HasSubstr("table at offset 8"));
    EXPECT_EQ(run.out, call == "exit" ? "ok\n" : "");
  }
}

TEST(SharedFile, MayHoldAddressesIfItIsNamedAsALog) {
  const Outcome run = Tandem{}
                          .option("--shared-files", "table")
                          .option("--logs", "table")
                          .run(fixture("share_address", {"table", "msync"}));
  expect_ok(run);
  EXPECT_THAT(run.event_lines, HasSubstr("address-in-shared-file"));
}

TEST(SharedFile, MustBeNamed) {
  EXPECT_EQ(Tandem{}
                .option("--shared-files", "other")
                .run(fixture("share_address", {"table", "exit"}))
                .status,
            1);
}

constexpr size_t kMappedBytes = size_t{16} * 4096;

TEST(MappedFile, MayBeOverwrittenWhileItIsSent) {
  for (const char* policy : {"guarded", "fast"}) {
    const Scratch folder;
    folder.write("page", std::string(kMappedBytes, 'a'));
    Background run = Tandem{}.policy(policy).in(folder).start(fixture("send_mapped_file"));
    run.await_output("ready");
    const UniqueFd page(open((folder.path() + "/page").c_str(), O_WRONLY | O_CLOEXEC));
    for (int round = 0; round <= 300; ++round, usleep(300)) {
      const std::string bytes(kMappedBytes,
                              round == 300 ? '.' : static_cast<char>('a' + round % 26));
      ASSERT_EQ(pwrite(page.get(), bytes.data(), bytes.size(), 0), bytes.size());
    }
    const Outcome outcome = run.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

// The replay has the file as it was when it was mapped.
TEST(MappedFile, ThatHasChangedMakesAReplayPartFromTheLeadersBytes) {
  const Scratch folder;
  folder.write("page", std::string(kMappedBytes, 'a'));
  const Recording recording;
  Background run = recording.recorder().in(folder).start(fixture("send_mapped_file"));
  run.await_output("ready");
  const UniqueFd page(open((folder.path() + "/page").c_str(), O_WRONLY | O_CLOEXEC));
  ASSERT_EQ(pwrite(page.get(), ".", 1, 0), 1);
  ASSERT_EQ(run.finish().status, 0);
  const Outcome again = recording.replay();
  EXPECT_NE(again.status, 0);
  EXPECT_THAT(again.err, HasSubstr("writev"));
}

TEST(MappedFile, ExcusesNoOtherDifference) {
  const Scratch folder;
  folder.write("page", std::string(kMappedBytes, '.'));
  // The first write is in lockstep, and the hundredth goes to the courier.
  for (const char* writes : {"0", "100"})
    EXPECT_EQ(Tandem{}.in(folder).run(fixture("send_mapped_file", {writes})).status, kDiverged);
}

}  // namespace
}  // namespace tandem::test
