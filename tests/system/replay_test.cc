// Recorded runs happen again. A replay compares every call with its record, so one that ends with
// the recorded status has repeated all of them.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <regex>

#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

void empty_out(const Scratch& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) remove_all(entry);
}

// Its processes may hold a file in memory for a moment, and nothing else.
void expect_no_descriptors(pid_t replay) {
  for (const pid_t child : children_of(replay)) {
    const std::string folder = "/proc/" + std::to_string(child);
    if (name_of(child) == "tandem") continue;
    for (int fd = 0; fd < 16; ++fd) {
      std::error_code error;
      const std::string file =
          std::filesystem::read_symlink(folder + "/fd/" + std::to_string(fd), error);
      EXPECT_TRUE(error || file.starts_with("/memfd:")) << file;
    }
  }
}

void expect_replays(const Recording& recording, const Outcome& original, const Scratch& folder) {
  empty_out(folder);
  for (int round = 0; round < short_or_full(1, 20); ++round) {
    Background replay =
        Tandem::native().in(folder).start(tandem_command({"replay", "--quiet", recording.path()}));
    eventually(
        [&] {
          expect_no_descriptors(replay.pid());
          return !is_running(replay.pid());
        },
        600s);
    const Outcome again = replay.finish();
    ASSERT_EQ(again.status, original.status) << again;
    EXPECT_EQ(again.out, original.out);
    EXPECT_EQ(again.err, original.err);
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

TEST(Replay, RepeatsSignalsThatCameWithoutACall) {
  for (const char* name : {"ticks_in_bare_loop", "ticks_in_long_sum"}) {
    const Recording recording;
    const Scratch folder;
    const Outcome run = recording.recorder().in(folder).run(fixture(name));
    ASSERT_EQ(run.out, "ok\n") << name << run;
    expect_replays(recording, run, folder);
  }
}

TEST(Replay, RepeatsAPipelineWithoutItsFilesAndPrograms) {
  const Recording recording;
  const Scratch folder;
  folder.write("words", "pear\napple\nfig\napple\n");
  folder.copy("/usr/bin/sort");
  const Outcome run = recording.recorder().in(folder).run(
      shell("cat words; ./sort words | uniq -c | tee counts; date +%N >&2; exec 3>&1; "
            "echo hidden > more; echo shown >&3; echo also > /dev/stderr; exit 7"));
  ASSERT_EQ(run.status, 7) << run;
  EXPECT_THAT(run.out, HasSubstr("pear\napple\nfig\napple\n      2 apple\n"));
  // Opening /dev/stderr has emptied the file that stands for it here.
  Outcome expected = run;
  expected.err = recording.replay().err;
  EXPECT_THAT(expected.err, testing::MatchesRegex("[0-9]{9}\nalso\n"));
  expect_replays(recording, expected, folder);
}

TEST(Replay, RepeatsRacingThreads) {
  const Recording recording;
  const Scratch folder;
  const Outcome run =
      recording.recorder().policy("fast").run({folder.copy(fixture("thread_races")[0])});
  ASSERT_EQ(run.status, 0) << run;
  expect_replays(recording, run, folder);
}

TEST(Replay, PrintsConcurrentWritesInTheirOrder) {
  for (const char* policy : {"guarded", "fast"}) {
    const Recording recording;
    const Outcome run = recording.recorder().policy(policy).run(fixture("many_writers", {"fork"}));
    ASSERT_EQ(run.status, 0) << run;
    expect_replays(recording, run, Scratch());
  }
}

TEST(Replay, OfFourWritersIsTheSameEachTimeOnABusyMachine) {
  const Background load =
      Tandem::native().start(shell("sha256sum /dev/zero & exec sha256sum /dev/zero"));
  const Recording recording;
  const Outcome run = recording.recorder().run(fixture("many_writers"));
  ASSERT_EQ(std::ranges::count(run.out, '\n'), 4000) << run;
  for (int round = 0; round < short_or_full(3, 100); ++round)
    ASSERT_TRUE(recording.replay().out == run.out) << "in round " << round;
}

void expect_server_replays(Site& site, const Command& command, const std::function<void()>& load) {
  const Recording recording;
  Background server = recording.recorder().policy("server").start(command);
  site.await_server(server);
  load();
  server.signal(SIGTERM);
  const Outcome run = server.finish();
  ASSERT_EQ(run.status, 0) << run;
  expect_replays(recording, run, site.folder());
}

// A replay is slower than the run, so the load is a number of requests and not a time.
std::string requests() { return std::to_string(short_or_full(1000, 10'000)); }

void load_redis(const Site& site, const std::string& count) {
  const Outcome load =
      Tandem::native().run({"redis-benchmark", "-h", "127.0.0.1", "-p", site.port().text(), "-n",
                            count, "-c", "8", "-t", "set", "-q"});
  ASSERT_EQ(load.status, 0) << load;
}

TEST(Replay, RepeatsRedisUnderLoad) {
  Site site;
  expect_server_replays(site, servers::redis(site), [&] {
    load_redis(site, requests());
    EXPECT_EQ(site.port().ask("BGSAVE\r\n"), "+Background saving started\r\n");
  });
}

TEST(Replay, RepeatsNginxWithTwoWorkersUnderLoad) {
  Site site;
  expect_server_replays(site, servers::nginx(site), [&] {
    const Outcome load = Tandem::native().run(
        {"curl", "--silent", "--fail", "--parallel", "--parallel-immediate", "--parallel-max", "8",
         "http://127.0.0.1:" + site.port().text() + "/?[1-" + requests() + "]"});
    EXPECT_EQ(load.out.size(), std::stoul(requests()) * site.page().size());
  });
}

using Replayed = testing::TestWithParam<std::string>;

TEST_P(Replayed, AsRecorded) {
  for (const char* policy : {"guarded", "server"}) {
    const Recording recording;
    const Outcome run = recording.recorder().policy(policy).run(fixture(GetParam()));
    const Outcome again = recording.replay();
    ASSERT_EQ(again.status, run.status) << again;
    EXPECT_EQ(again.out, run.out);
    if (!full_form()) break;
  }
}

std::vector<std::string> all_transparent() {
  std::vector<std::string> names;
  for (const auto& entry :
       std::filesystem::directory_iterator(source_file("tests/fixtures/transparent")))
    names.push_back(entry.path().stem());
  std::erase(names, "spin_without_pause");  // It ends its recording.
  std::ranges::sort(names);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Replay, Replayed,
                         testing::Values("bad_pointers", "cpu_random", "epoll_cookies",
                                         "exec_from_thread", "inheriting_mutex", "own_filter",
                                         "large_buffers", "mapped_file", "memory_calls",
                                         "proc_maps", "robust_mutex", "shared_memory",
                                         "signal_during_sigaction", "signal_faults",
                                         "signal_interrupts_waits", "signal_restart", "spawn",
                                         "static_program"),
                         CaseName{});
INSTANTIATE_TEST_SUITE_P(Long, Replayed, testing::ValuesIn(all_transparent()), CaseName{});

std::string gdb_backtrace(const Outcome& replay) {
  std::smatch command;
  EXPECT_TRUE(std::regex_search(replay.err, command, std::regex("gdb -iex .*"))) << replay;
  return Tandem::native().run(shell(command.str() + " --batch --nx -ex backtrace 2>&1")).out;
}

// The red team's `written-pointer`: an overflow aims a pointer at the leader's data.
Outcome record_attack(const Recording& recording, const Scratch& folder) {
  const std::string program = folder.copy(built_file("libexec/tandem/redteam/memory_errors"));
  const uint64_t offset = std::stoull(
      Tandem::native().run(shell("nm " + program + " | grep ' is_admin'")).out, nullptr, 16);
  Background run = recording.recorder().start({program, "written-pointer"});
  run.await_output("ready\n");
  const uint64_t address = start_of_executable(run.replicas().front(), "memory_errors") + offset;
  run.send(std::string(16, 'A') +
           std::string(reinterpret_cast<const char*>(&address), sizeof address));
  return run.finish();
}

TEST(Replay, RepeatsAnAttackToTheSameReportAndLeavesACore) {
  const Recording recording;
  const Scratch folder;
  const Outcome run = record_attack(recording, folder);
  ASSERT_EQ(run.status, kDiverged) << run;
  empty_out(folder);

  const Outcome again = recording.replay();
  EXPECT_EQ(again.status, kDiverged);
  EXPECT_EQ(again.out, "ready\n");
  EXPECT_EQ(again.err, run.err);

  const Outcome stopped = recording.replay({"--core", folder / "core"});
  EXPECT_EQ(stopped.status, kDiverged);
  EXPECT_THAT(gdb_backtrace(stopped),
              testing::ContainsRegex("#0 .* written_pointer .*\n#1 .* main "));
}

TEST(Replay, RepeatsALeakToTheSameReport) {
  for (const char* layout : {"partitioned", "shuffled"}) {
    const Recording recording;
    const Outcome run =
        recording.recorder().option("--layout", layout).run(fixture("leak_pointer"));
    ASSERT_EQ(run.status, kDiverged) << run;
    const Outcome again = recording.replay();
    EXPECT_EQ(again.status, kDiverged);
    EXPECT_EQ(again.out, "");
    EXPECT_EQ(again.err, run.err);
  }
}

TEST(Replay, GoesOnAfterAnAuditedDivergence) {
  const Recording recording;
  const Outcome run =
      recording.recorder().option("--on-divergence", "audit").run(fixture("leak_pointer"));
  const Outcome again = recording.replay_with_events();
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.out, run.out);
  EXPECT_EQ(again.events("divergence").size(), 1);
}

TEST(Replay, SaysWhenADivergenceHadAnOutsideCause) {
  const Recording recording;
  Background run = recording.recorder().start(shell("echo ready; read -r line"));
  run.await_output("ready\n");
  kill(run.replicas().back(), SIGKILL);
  run.await("the divergence", [&] { return !run.so_far().events("divergence").empty(); });
  run.finish();
  const Outcome again = recording.replay();
  EXPECT_EQ(again.status, kDiverged);
  EXPECT_THAT(again.err, HasSubstr("does not happen again"));
  EXPECT_THAT(again.err, HasSubstr("was killed by SIGKILL"));
}

Outcome record_words(const Recording& recording, const std::string& server,
                     const Command& requests) {
  const Port port;
  Background run = recording.recorder().start(fixture(server, {port.text()}));
  run.await("the server to listen", [&] { return port.is_listening(); });
  for (const std::string& request : requests) std::ignore = port.ask(request + "\n");
  return run.finish();
}

TEST(Replay, RepeatsACrashAndLeavesACore) {
  const Recording recording;
  ASSERT_EQ(record_words(recording, "word_server_buggy", {"last x"}).status, 128 + SIGSEGV);
  const Outcome again = recording.replay({"--core", recording.folder() / "core"});
  EXPECT_EQ(again.status, 128 + SIGSEGV);
  EXPECT_THAT(again.err, HasSubstr("crashed with SIGSEGV at 0x0"));
  EXPECT_THAT(gdb_backtrace(again), testing::ContainsRegex("#0 .*last_word"));
}

TEST(Replay, StopsAtARecord) {
  const Recording recording;
  ASSERT_EQ(recording.recorder().run(shell("echo one; echo two")).status, 0);
  const std::string calls = recording.trace({"--call", "write", "--json"}).out;
  const auto second = nlohmann::json::parse(calls.substr(calls.find('\n')));
  const Outcome again = recording.replay(
      {"--stop-at", second.at("record").dump(), "--core", recording.folder() / "core"});
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.out, "one\n");
  EXPECT_THAT(gdb_backtrace(again), testing::ContainsRegex("#0 .*write"));
  EXPECT_EQ(recording.replay({"--stop-at", "99999999"}).status, kOwnError);
}

TEST(Replay, SaysWhichVariantsCrashOrDiffer) {
  const Recording recording;
  ASSERT_EQ(record_words(recording, "word_server", {"echo a", "last x", "quit"}).status, 0);
  const auto variant = [](const char* name) { return fixture(name)[0]; };
  const Outcome judged =
      recording.replay({"--variant", variant("word_server_msan"), "--variant",
                        variant("word_server_buggy"), "--variant", variant("hello")});
  EXPECT_EQ(judged.status, kDiverged) << judged;
  EXPECT_THAT(judged.out, HasSubstr("word_server_msan: agrees\n"));
  EXPECT_THAT(judged.out, testing::ContainsRegex("word_server_buggy: crashes\n.*SIGSEGV"));
  EXPECT_THAT(judged.out, HasSubstr("hello: differs\n"));
  EXPECT_EQ(recording.replay({"--variant", variant("word_server")}).status, 0);
  EXPECT_EQ(recording.replay({"--variant", variant("missing")}).status, kOwnError);
}

TEST(Replay, SaysWhichVariantSurvivesARecordedCrash) {
  const Recording recording;
  record_words(recording, "word_server_buggy", {"last x"});
  const Outcome judged = recording.replay(
      {"--variant", fixture("word_server_buggy")[0], "--variant", fixture("word_server")[0]});
  EXPECT_THAT(judged.out, HasSubstr("word_server_buggy: crashes\n"));
  EXPECT_THAT(judged.out, testing::ContainsRegex("word_server: differs\n.*goes on to sendto"));
}

TEST(Replay, HoldsAVariantToTheRules) {
  const Recording recording;
  ASSERT_EQ(recording.recorder().run(fixture("stories", {"split_writes"})).status, 0);
  const Command variant{"--variant", fixture("stories_follower")[0]};
  EXPECT_EQ(recording.replay(variant).status, kDiverged);
  const std::string rules =
      recording.folder().write("a.rules", "version 1 rule buffers: coalesce write(1) or writev(1)");
  const Outcome judged = recording.replay({variant[0], variant[1], "--rules", rules});
  EXPECT_EQ(judged.status, 0) << judged;
}

TEST(Replay, InjectsNoCallThroughCodeThatTheProgramHasWritten) {
  const Recording recording;
  ASSERT_EQ(recording.recorder().run({"true"}).status, 0);
  const Outcome judged = recording.replay({"--variant", fixture("overwrite_gate")[0]});
  EXPECT_EQ(judged.status, kOwnError);
  EXPECT_THAT(judged.err, HasSubstr("overwritten the gate"));
}

// The peak of tandem's own process, as it is about to end.
long peak_kib(Background& run) {
  long peak = 0;
  eventually(
      [&] {
        if (!is_running(run.pid())) return true;
        try {
          peak = std::max(peak, peak_memory_kib(run.pid()));
        } catch (const std::exception&) {
          return true;
        }
        return false;
      },
      600s);
  EXPECT_EQ(run.finish().status, 0);
  return peak;
}

TEST(Replay, NeedsNoMoreMemoryForARecordingTenTimesAsLong) {
  constexpr long kNoiseKib = 4096;
  std::vector<std::pair<long, long>> peaks;
  for (const int count : {short_or_full(3000, 30'000), short_or_full(30'000, 300'000)}) {
    const Recording recording;
    Background run = recording.recorder().policy("fast").replicas(1).start(
        {"dd", "if=/dev/urandom", "of=/dev/null", "bs=1500", "status=none",
         "count=" + std::to_string(count)});
    const long while_recording = peak_kib(run);
    Background replay =
        Tandem::native().start(tandem_command({"replay", "--quiet", recording.path()}));
    peaks.emplace_back(while_recording, peak_kib(replay));
  }
  // A disk that falls behind may fill the recorder's queue, which has a fixed size.
  constexpr long kQueueKib = 16 << 10;
  EXPECT_LT(peaks[1].first, peaks[0].first + kQueueKib + kNoiseKib);
  EXPECT_LT(peaks[1].second, peaks[0].second + kNoiseKib);
  RecordProperty("peaks_kib", testing::PrintToString(peaks));
}

}  // namespace
}  // namespace tandem::test
