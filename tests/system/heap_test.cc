// What --heap diverse catches, what it says about that, and what it lets be.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/image/gadgets.h"
#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kDistance = "80";
const std::string kJemalloc = "LD_PRELOAD=libjemalloc.so.2";

Tandem diverse() { return Tandem{}.option("--heap", "diverse"); }

Command heap_errors(const Command& arguments, const std::string& environment = "A=1") {
  Command command{"env", environment, built_file("libexec/tandem/redteam/heap_errors")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

// Gives what the divergence says about the heap.
json expect_to_be_stopped(const Outcome& run) {
  EXPECT_EQ(run.status, kDiverged) << run;
  EXPECT_EQ(run.out, "ready\n");
  const json divergence = run.events("divergence").at(0);
  EXPECT_EQ(divergence.value("assessment", ""), "heap-error") << run;
  return divergence.value("heap_error", json::object());
}

struct Exploit {
  std::string name;
  std::string kind;
  int size = 64;
  std::string freed_by{};
};

using HeapExploit = testing::TestWithParam<Exploit>;

TEST_P(HeapExploit, WorksOnTheSameHeapAndIsExplainedOnADiverseOne) {
  const Exploit& exploit = GetParam();
  EXPECT_THAT(Tandem{}.run(heap_errors({exploit.name}), kDistance).out, HasSubstr("M"));
  for (int round = 0; round < short_or_full(4, 200); ++round) {
    const auto run = diverse()
                         .policy(round % 2 == 0 ? "guarded" : "server")
                         .run(heap_errors({exploit.name}), kDistance);
    const json error = expect_to_be_stopped(run);
    ASSERT_EQ(error.at("kind"), exploit.kind) << run;
    EXPECT_THAT(run.err, HasSubstr("heap-error (" + exploit.kind + ")"));
    EXPECT_EQ(error.at("size"), exploit.size);
    EXPECT_THAT(error.at("allocated_at"), testing::StartsWith("new_block"));
    EXPECT_THAT(error.value("freed_at", ""), testing::StartsWith(exploit.freed_by));
    EXPECT_EQ(error.contains("freed_at"), !exploit.freed_by.empty());
  }
}

INSTANTIATE_TEST_SUITE_P(Errors, HeapExploit,
                         testing::Values(Exploit{"over-read", "over-read"},
                                         Exploit{"one-byte-over-read", "over-read", 63},
                                         Exploit{"under-read", "under-read"},
                                         Exploit{"overflow", "overflow"},
                                         Exploit{"use-after-free", "unknown", 64, "use_after_free"},
                                         Exploit{"uninitialised", "uninitialised"},
                                         Exploit{"double-free", "double-free", 64, "double_free"}),
                         CaseName{});

TEST(DiverseHeap, CoversEveryFunctionOfBothAllocators) {
  for (const std::string& environment : {std::string("A=1"), kJemalloc}) {
    for (const std::string function :
         {"malloc", "calloc", "realloc", "memalign", "aligned_alloc", "posix_memalign", "valloc",
          environment == kJemalloc ? "mallocx" : "pvalloc", "_Znwm", "_Znam",
          "_ZnwmSt11align_val_t"}) {
      SCOPED_TRACE(testing::Message() << environment << ' ' << function);
      const auto run =
          diverse().run(heap_errors({"over-read", "4096", function}, environment), "1");
      EXPECT_EQ(expect_to_be_stopped(run).at("size"), 4096);
    }
  }
}

TEST(DiverseHeap, CoversSmallAndLargeBlocks) {
  for (const int size : {40, 1000, 8184, 70'000, 1 << 20, 8 << 20}) {
    const auto run = diverse().run(heap_errors({"over-read", std::to_string(size)}), "1");
    EXPECT_EQ(expect_to_be_stopped(run).at("size"), size);
  }
}

TEST(DiverseHeap, GoesWithEveryLayout) {
  for (const char* layout : {"code", "shuffled", "kernel"}) {
    SCOPED_TRACE(layout);
    const Tandem tandem = diverse().option("--layout", layout);
    expect_to_be_stopped(tandem.run(heap_errors({"overflow"}), kDistance));
    EXPECT_EQ(tandem.run(fixture("allocators")).out, "ok\n");
  }
}

TEST(DiverseHeap, RaisesNoAlarmWithJemallocOrWithoutAQuarantine) {
  for (const char* name : {"allocators", "blocks_in_calls"}) {
    for (const char* quarantine : {"0", "64MiB"}) {
      const auto run = diverse()
                           .option("--heap-quarantine", quarantine)
                           .run({"env", kJemalloc, fixture(name).front()});
      EXPECT_EQ(run.out, "ok\n") << run;
    }
  }
}

TEST(DiverseHeap, FencesProveAUseAfterFreeWhereItHappens) {
  const Tandem fenced = diverse().option("--heap-fences", "on");
  const auto run = fenced.run(heap_errors({"use-after-free"}), kDistance);
  EXPECT_EQ(expect_to_be_stopped(run).at("kind"), "use-after-free");
  EXPECT_THAT(run.err, HasSubstr("#0 use_after_free"));
  EXPECT_EQ(fenced.run(fixture("allocators")).out, "ok\n");
}

TEST(DiverseHeap, FindsAnOverflowWhenItsBlockIsFreed) {
  for (const char* error : {"spill", "off-by-one"}) {
    const auto run = diverse().run(fixture("heap_uses", {error}));
    const json divergence = run.events("divergence").at(0);
    EXPECT_EQ(divergence.at("heap_error").at("kind"), "overflow") << run;
  }
}

TEST(DiverseHeap, OutvotesACorruptedLeader) {
  const auto run = diverse()
                       .replicas(3)
                       .option("--on-divergence", "vote")
                       .run(heap_errors({"use-after-free"}), kDistance);
  EXPECT_EQ(run.out, "ready\nguest\n") << run;
  EXPECT_EQ(run.events("eviction").at(0).at("replica"), 0);
}

// To drop the followers that have seen it would leave the corrupted leader alone.
TEST(DiverseHeap, ADoubleFreeStopsAllButAnAudit) {
  for (const char* mode : {"vote", "failover"}) {
    const Tandem tandem = diverse().replicas(3).option("--on-divergence", mode);
    expect_to_be_stopped(tandem.run(heap_errors({"double-free"}), kDistance));
  }
  const auto audit =
      diverse().option("--on-divergence", "audit").run(heap_errors({"double-free"}), kDistance);
  EXPECT_EQ(audit.out, "ready\nMARKER");
  EXPECT_EQ(audit.events("divergence").at(0).at("reason"), "heap");
}

TEST(DiverseHeap, OutlastsTwoChangesOfLeader) {
  auto run = diverse().replicas(3).option("--on-divergence", "failover").start(fixture("inherit"));
  const std::vector<pid_t> replicas = run.replicas();
  for (size_t round = 0; round < 2; ++round) {
    run.await_output(fmt::format("round {}\n", round));
    kill(replicas[round], SIGKILL);
    run.await("a failover", [&] { return run.so_far().events("failover").size() > round; });
    run.send("\n");
  }
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.out, "round 0\nround 1\nround 2\nok\n") << outcome;
}

TEST(DiverseHeap, AnAddressOfABlockIsMaskedInALogAndElseNoHeapError) {
  const auto logged = diverse().replicas(3).run(fixture("heap_uses", {"log"}));
  EXPECT_EQ(logged.err, "at 0xxxxxxxxxxxxx\n") << logged;
  const auto leaked = diverse().run(fixture("heap_uses", {"leak"}));
  EXPECT_EQ(leaked.status, kDiverged);
  EXPECT_FALSE(leaked.events("divergence").at(0).contains("heap_error")) << leaked;
}

TEST(DiverseHeap, IsNeverExecutable) {
  EXPECT_EQ(Tandem{}.run(fixture("heap_uses", {"execute"})).status, 0);
  const auto run = diverse().run(fixture("heap_uses", {"execute"}));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("that needs --heap same"));
}

TEST(DiverseHeap, GivesAFollowerNoMemoryOutsideItsZone) {
  const auto run = diverse().run(fixture("heap_uses", {"requests"}));
  EXPECT_EQ(run.out, "ok\n") << run;
  EXPECT_THAT(run.event_lines, HasSubstr("has no more room"));
}

// The phases add up to 416 MiB.
TEST(DiverseHeap, GivesBackWhatOneSizeOfBlocksHasNeeded) {
  auto run = diverse().start(fixture("heap_uses", {"phases"}));
  run.await_output("done");
  EXPECT_LT(peak_memory_kib(run.replicas().at(1)), 3 * peak_memory_kib(run.replicas().at(0)));
  run.send("\n");
  EXPECT_EQ(run.finish().status, 0);
}

TEST(DiverseHeap, WarnsOfAProgramWhoseAllocatorItCannotFind) {
  EXPECT_THAT(diverse().run({"/bin/busybox", "true"}).event_lines, HasSubstr("same-heap"));
  EXPECT_THAT(diverse().run(fixture("static_program")).event_lines,
              testing::Not(HasSubstr("same-heap")));
}

TEST(DiverseHeap, ItsAllocatorCannotOpenTheKey) {
  const std::string code = read_file(built_file("broker/heap_allocator"));
  ASSERT_THAT(code, testing::Not(IsEmpty()));
  EXPECT_FALSE(image::has_gadget(image::Bytes(code.begin(), code.end())));
}

TEST(DiverseHeap, ARunWithItReplays) {
  const Recording recording;
  const auto run = recording.recorder().option("--heap", "diverse").run(fixture("blocks_in_calls"));
  ASSERT_EQ(run.status, 0) << run;
  const auto replay = recording.replay();
  EXPECT_EQ(replay.out, "ok\n") << replay;
}

}  // namespace
}  // namespace tandem::test
