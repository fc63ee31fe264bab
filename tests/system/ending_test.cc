// A process can end at any instruction of its threads, and that is no divergence.
#include <gtest/gtest.h>

#include "tests/harness/names.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using Ending = testing::TestWithParam<std::string>;

// Each is a race that few rounds meet. On a busy machine the fixture's threads get little CPU time.
TEST_P(Ending, RaisesNoAlarm) {
  const auto expect_passes = [](Tandem tandem, int milliseconds) {
    const Outcome run = tandem.time_limit(120s).run(
        fixture("end_mid_call", {GetParam(), std::to_string(milliseconds)}));
    EXPECT_EQ(run.status, 0) << run;
    EXPECT_EQ(run.out, "ok\n");
  };
  const auto under = [](const char* policy) {
    return Tandem{}.policy(policy).option("--rendezvous-timeout", "30s");
  };
  expect_passes(Tandem::native(), 100);
  expect_passes(under("strict"), 300);
  expect_passes(under("guarded"), short_or_full(3000, 20000));
}

INSTANTIATE_TEST_SUITE_P(Process, Ending,
                         testing::Values("exit", "signal_while_sending", "signal_while_in_handlers",
                                         "two_signals", "kill_on_waking", "kill_on_writing"),
                         CaseName{});

}  // namespace
}  // namespace tandem::test
