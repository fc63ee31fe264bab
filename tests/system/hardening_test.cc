// Key gadgets, the shuffled layout, and code at fixed addresses.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "broker/hidden_layout.h"
#include "broker/route.h"
#include "tests/harness/names.h"
#include "tests/harness/procfs.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

bool warns(const Outcome& run, const std::string& code) {
  return std::ranges::any_of(run.events("warning"),
                             [&](const nlohmann::json& event) { return event["code"] == code; });
}

class KeyGadgets : public testing::Test {
 protected:
  void SetUp() override {
    const int key = pkey_alloc(0, 0);
    if (key < 0) GTEST_SKIP() << "this machine has no protection keys";
    pkey_free(key);
  }

  static Tandem unguarded() { return Tandem{}.option("--disable-guard", "key-gadgets"); }
};

TEST_F(KeyGadgets, NoneRemainsInAProgramItsLibrariesOrItsStubs) {
  const Command count = fixture("key_gadgets", {"count"});
  EXPECT_GE(unguarded().run(count).status, 2);
  const auto run = Tandem{}.run(count);
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_FALSE(warns(run, "key-gadget")) << run;
}

TEST_F(KeyGadgets, DoNotComeBackFromTheirFile) {
  EXPECT_EQ(unguarded().run(fixture("key_gadgets", {"dropped"})).status, 1);
  EXPECT_EQ(Tandem{}.run(fixture("key_gadgets", {"dropped"})).status, 0);
}

TEST_F(KeyGadgets, AWrpkruFaultsHoweverItBecameCode) {
  for (const char* mode : {"compiled", "late", "generated"}) {
    EXPECT_EQ(unguarded().run(fixture("key_gadgets", {mode})).status, 0) << mode;
    EXPECT_EQ(Tandem{}.run(fixture("key_gadgets", {mode})).status, 128 + SIGILL) << mode;
  }
}

TEST_F(KeyGadgets, ThoseThatCannotBeRemovedAreReported) {
  for (const char* mode : {"constant", "writable"}) {
    const auto run = Tandem{}.run(fixture("key_gadgets", {mode}));
    EXPECT_EQ(run.out, "ok\n") << run;
    EXPECT_TRUE(warns(run, "key-gadget")) << mode;
  }
}

// The test stands in for a leader that has broken into IP-MON.
TEST(Lockstep, DoesNotBelieveWhatAReplicaSaysOfADescriptor) {
  auto run = Tandem{}.policy("strict").start(
      shell("exec 3< /proc/self/maps; echo opened; read; "
            "while read -u 3 line; do [[ $line != *tandem-* ]] || echo leaked; done"));
  run.await_output("opened\n");
  const pid_t leader = run.replicas().front();
  const std::vector<Mapping> mappings = mappings_of(leader);
  const auto domain = std::ranges::find_if(
      mappings, [](const Mapping& each) { return each.name.starts_with("/memfd:tandem-domain"); });
  ASSERT_NE(domain, mappings.end());
  namespace hidden = broker::hidden;
  const uint64_t entry =
      domain->start - hidden::kDomain + hidden::kFileMap + 3 * hidden::kFileMapEntryBytes;
  std::ofstream memory("/proc/" + std::to_string(leader) + "/mem");
  ASSERT_TRUE(memory.seekp(static_cast<std::streamoff>(entry))
                  .put(static_cast<char>(broker::FdKind::File))
                  .flush());
  run.send("\n");
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.out, "opened\n");
  EXPECT_EQ(outcome.status, 0) << outcome;
}

Tandem shuffled() { return Tandem{}.option("--layout", "shuffled"); }

TEST(ShuffledLayout, ChangesTheLowBytesOfEveryCodeObject) {
  for (const char* object : {"program", "loader", "library"}) {
    EXPECT_EQ(Tandem{}.run(fixture("code_placement", {object})).status, 0) << object;
    EXPECT_EQ(shuffled().run(fixture("code_placement", {object})).status, kDiverged) << object;
  }
  EXPECT_EQ(shuffled().run(fixture("code_placement", {"heap"})).status, 0);
}

using Shuffled = testing::TestWithParam<std::string>;

TEST_P(Shuffled, StillTranslatesAddresses) {
  for (const char* policy : {"strict", "fast"}) {
    const auto run = shuffled().policy(policy).replicas(3).run(fixture(GetParam()));
    EXPECT_EQ(run.status, 0) << policy << ": " << run;
    EXPECT_FALSE(warns(run, "not-shuffled")) << run;
  }
}

INSTANTIATE_TEST_SUITE_P(Fixture, Shuffled,
                         testing::Values("dlopen_code", "epoll_cookies", "exec_state",
                                         "memory_calls", "proc_maps", "signal_faults",
                                         "signal_info", "static_pie_program", "thread_basics",
                                         "tricky_sites"),
                         CaseName{});

Tandem refusing() { return Tandem{}.option("--fixed-code", "refuse"); }

TEST(FixedCode, AProgramIsRefusedAtTheStartAndAtExec) {
  const Command program = fixture("static_program");
  for (const Command& command : {program, shell("exec " + program[0])}) {
    const auto run = refusing().run(command);
    EXPECT_EQ(run.status, kCannotExecute) << run;
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(run.err, HasSubstr("static_program is not position-independent"));
    EXPECT_TRUE(warns(run, "fixed-code"));
  }
  EXPECT_EQ(refusing().run(fixture("static_pie_program")).status, 0);
}

TEST(FixedCode, AMappingFails) {
  const Command command = fixture("code_placement", {"fixed"});
  EXPECT_EQ(Tandem{}.run(command).out, "mapped\nprotected\n");
  const auto run = refusing().run(command);
  EXPECT_EQ(run.out, "Permission denied\nPermission denied\n") << run;
  EXPECT_TRUE(warns(run, "fixed-code"));
}

}  // namespace
}  // namespace tandem::test
