// A hang may never come again, so the harness must say what it has seen of it.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include "tests/harness/procfs.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

TEST(Harness, ShowsTheReplicasOfARunThatIsOverdue) {
  Background run = Tandem{}.time_limit(1ms).start({"sleep", "60"});
  const pid_t follower = run.replicas().back();
  ASSERT_TRUE(eventually([follower] { return name_of(follower) == "sleep"; }));
  EXPECT_NONFATAL_FAILURE(run.finish(), fmt::format("{0}/{0} (sleep)", follower));
}

}  // namespace
}  // namespace tandem::test
