// The file of a recording: how it is written, how it can end, and `tandem trace`.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const Command kNoise = shell("echo first; head -c 12000000 /dev/urandom | wc -c");

void expect_recording_ended(const Outcome& run, const std::string& reason) {
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "first\n12000000\n");
  EXPECT_EQ(count_of("\"recording-ended\"", run.event_lines), 1) << run;
  EXPECT_THAT(run.err, HasSubstr(reason));
}

TEST(Record, MakesAFileThatOnlyItsOwnerCanRead) {
  const Recording recording;
  chmod(recording.folder().write("run.rec", "an older file").c_str(), 0666);
  const Outcome run = recording.recorder().run({"echo", "secret"});
  EXPECT_EQ(run.err, "");
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(recording.path()).permissions(),
            perms::owner_read | perms::owner_write);
  EXPECT_EQ(recording.replay().out, "secret\n");
}

TEST(Record, NeedsNoRoot) {
  const Recording recording;
  EXPECT_EQ(recording.recorder().unprivileged().run(shell("echo a | cat")).status, 0);
  const Outcome again =
      Tandem::native().unprivileged().run(tandem_command({"replay", recording.path()}));
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.out, "a\n");
}

TEST(Record, StartsNothingIfTheFileCannotBeMade) {
  const Outcome run = Tandem{}.option("--record", "missing/run.rec").run({"echo", "started"});
  EXPECT_EQ(run.status, kOwnError);
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, HasSubstr("missing/run.rec: No such file"));
}

TEST(Record, EndsAtItsLimitAndTheProgramGoesOn) {
  const Recording recording;
  expect_recording_ended(recording.recorder().option("--record-limit", "8MiB").run(kNoise),
                         "limit of 8MiB");
  EXPECT_LE(std::filesystem::file_size(recording.path()), 8 << 20);
  const Outcome again = recording.replay();
  EXPECT_EQ(again.status, 0);
  EXPECT_EQ(again.out, "first\n");
  EXPECT_THAT(again.err, HasSubstr("size limit"));
}

TEST(Record, EndsOnAFullDiskAndTheProgramGoesOn) {
  expect_recording_ended(Tandem{}.option("--record", "/dev/full").run(kNoise), "No space left");
}

TEST(Record, LosesNothingThroughTheSmallestRing) {
  const Recording recording;
  const std::string policy =
      recording.folder().write("small.yaml", "version: 1\nextends: fast\nlead: {buffer: 64KiB}\n");
  const Outcome run = recording.recorder().policy(policy).replicas(1).run(
      shell("head -c 3000000 /dev/urandom | cksum"));
  ASSERT_EQ(run.status, 0) << run;
  const Outcome again = recording.replay();
  EXPECT_EQ(again.err, "");
  EXPECT_EQ(again.out, run.out);
}

TEST(Record, GoesOnAfterAFailover) {
  const Recording recording;
  Background run =
      recording.recorder()
          .option("--on-divergence", "failover")
          .option("--observer", "bash")
          .start(shell("echo ready; read -r line; bash -c \"echo $line\" | cat; exit 3"));
  run.await_output("ready\n");
  kill(run.replicas().front(), SIGSEGV);
  run.await("the failover", [&] { return !run.so_far().events("failover").empty(); });
  run.send("on\n");
  const Outcome original = run.finish();
  EXPECT_EQ(original.out, "ready\non\n");
  EXPECT_TRUE(original.events("observer").empty()) << original;
  const Outcome again = recording.replay();
  EXPECT_EQ(again.out, original.out);
  EXPECT_EQ(again.status, 3) << again;
}

TEST(Record, CutShortByAKillReplaysItsWholeBlocks) {
  const Recording recording;
  Background run = recording.recorder().start(shell("echo early; read -r line"));
  run.await("the block", [&] {
    return recording.trace().out.find("\"early\\n\", 6) = 6") != std::string::npos;
  });
  run.signal(SIGKILL);
  run.finish();
  const std::string whole = recording.folder().read("run.rec");
  for (const std::string& content : {whole, whole + whole.substr(12, 10)}) {
    recording.folder().write("run.rec", content);
    const Outcome again = recording.replay();
    EXPECT_EQ(again.status, 0);
    EXPECT_EQ(again.out, "early\n");
    EXPECT_THAT(again.err, HasSubstr("cut short; its last whole block ends with record"));
  }
}

TEST(Record, DamagedForeignAndNewerFilesAreRefused) {
  const Recording recording;
  ASSERT_EQ(recording.recorder().run({"true"}).status, 0);
  const std::string whole = recording.folder().read("run.rec");
  const auto with_byte = [&](size_t at, int flipped) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ flipped);
    return changed;
  };
  const std::vector<std::pair<std::string, std::string>> files{
      {"", "is empty"},
      {"#!/bin/sh\necho hello\n", "is not a recording"},
      {with_byte(8, 3), "version 2"},
      {with_byte(18, 1), "damaged"},
      {with_byte(whole.size() / 2, 1), "damaged"},
      {with_byte(whole.size() - 1, 1), "damaged"},
      {whole + whole, "damaged"},
      {whole + "end",
       "ends at byte " + std::to_string(whole.size()) + ", but 3 more bytes follow"}};
  for (const auto& [content, complaint] : files) {
    recording.folder().write("run.rec", content);
    for (const Outcome& outcome : {recording.replay(), recording.trace()}) {
      EXPECT_EQ(outcome.status, kOwnError) << complaint;
      EXPECT_THAT(outcome.err, HasSubstr(complaint));
    }
  }
}

TEST(Record, OfVersionOneStillReplays) {
  const std::string file = source_file("tests/fixtures/recordings/version-1.rec");
  const Outcome again = run_tandem({"replay", file});
  EXPECT_EQ(again.status, 3) << again;
  EXPECT_EQ(again.out, "from the child\nsignal 10\nread: kept in the recording\n");
  EXPECT_THAT(run_tandem({"trace", file}).out, HasSubstr("--- SIGUSR1 ---"));
}

TEST(Record, OfCallsThatWereOnceRefusedStillReplays) {
  const std::string file = source_file("tests/fixtures/recordings/refused.rec");
  const Outcome again = run_tandem({"replay", file});
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.out, "all refused\n");
  EXPECT_EQ(run_tandem({"trace", file, "--diff", file}).status, 0);
}

TEST(Record, OfCallsThatWereOnceCapturedWithLessDetailStillReplays) {
  const Outcome again = run_tandem({"replay", source_file("tests/fixtures/recordings/coarse.rec")});
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.out, "as it was\n");
}

TEST(Record, OfAServerInVersionOneStillReplays) {
  for (const std::string preset : {"guarded", "server"}) {
    const std::string file = source_file("tests/fixtures/recordings/served-" + preset + ".rec");
    const Outcome again = run_tandem({"replay", file});
    EXPECT_EQ(again.status, 0) << again;
    EXPECT_EQ(again.out, "served\nserved\nserved\n");
    EXPECT_THAT(run_tandem({"trace", file}).out, HasSubstr("shutdown(5, "));
  }
}

TEST(Trace, PrintsCallsAsStraceDoes) {
  const Recording recording;
  ASSERT_EQ(recording.recorder()
                .run(shell("date > /dev/null; cat; cat missing || :"), "in\x1b[0m\n")
                .status,
            0);
  const std::string all = recording.trace().out;
  EXPECT_THAT(all, HasSubstr(R"(read(0, "in\x1b[0m\n", 131072) = 7)"));
  EXPECT_THAT(all, HasSubstr(R"(openat(AT_FDCWD, "missing", O_RDONLY) = -1 ENOENT)"));
  EXPECT_THAT(all, ContainsRegex("clock_gettime\\(0, \\{[0-9]+, [0-9]+\\}\\) = 0"));
  EXPECT_THAT(all, ContainsRegex("execve\\(\"[a-z/]*date\".* = 0\n"));
  EXPECT_THAT(all, HasSubstr("+++ exited with 1 +++"));
  EXPECT_THAT(recording.trace({"--call", "!read,!@memory"}).out,
              Not(ContainsRegex(" (read|mmap)\\(")));
  EXPECT_EQ(recording.trace({"--call", "raed"}).status, kOwnError);
}

TEST(Trace, FiltersByTaskAndCallAndPrintsJson) {
  const Recording recording;
  const Outcome run = recording.recorder().run(shell("echo $$; /bin/echo child; :"));
  const std::string pid = run.out.substr(0, run.out.find('\n'));
  EXPECT_EQ(count_of("\n", recording.trace({"--call", "write"}).out), 2);
  const auto call =
      nlohmann::json::parse(recording.trace({"--call", "@write", "--task", pid, "--json"}).out);
  EXPECT_EQ(call.at("call"), "write");
  EXPECT_EQ(call.at("tid").dump(), pid);
  EXPECT_EQ(call.at("arguments").at(1), '"' + pid + "\\n\"");
  EXPECT_EQ(call.at("result"), pid.size() + 1);
}

TEST(Trace, DiffIgnoresAddressesAndPidsAndFindsWhatChanged) {
  const Recording first;
  const Recording second;
  const Scratch folder;
  const auto record = [&](const Recording& recording, const std::string& word) {
    folder.write("word", word);
    ASSERT_EQ(
        recording.recorder().in(folder).run({"sh", "-c", "/bin/true; /bin/head word; :"}).status,
        0);
  };
  record(first, "same\n");
  record(second, "same\n");
  const Outcome equal = first.trace({"--diff", second.path()});
  EXPECT_EQ(equal.status, 0) << equal;
  EXPECT_THAT(equal.out, ContainsRegex("^tasks: 3, equal calls: [0-9]+, differences: 0\n$"));

  record(second, "else\n");
  const Outcome unequal = first.trace({"--diff", second.path()});
  EXPECT_EQ(unequal.status, 1);
  EXPECT_THAT(
      unequal.out,
      ContainsRegex("@@ task 1.2 @@\n.*\n-.* write\\(1, \"same.*\n\\+.* write\\(1, \"else"));
  const auto json = nlohmann::json::parse(first.trace({"--diff", second.path(), "--json"}).out);
  EXPECT_EQ(json.at("difference_count"), 1);
}

}  // namespace
}  // namespace tandem::test
