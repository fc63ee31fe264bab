// Temporal exemptions relax a random share of like calls for a while, and nothing else.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;

constexpr int kThreshold = 200;
constexpr int kDraws = 4000;

struct Steps {
  std::string step;
  int count = 0;
};

struct Probe {
  Outcome run;
  std::vector<std::string> letters;  // For each step: `l` for a call in lockstep, `r` for relaxed.

  // By tandem's own count, which is exact. A letter is also `l` if the leader slept in the call.
  [[nodiscard]] int relaxed(const std::string& call, const std::string& operation = "") const {
    const auto stats = run.stats();
    for (const auto& entry : stats.at("by_call")) {
      const auto field = [&](const char* name) { return entry.at(name).get<std::string>(); };
      if (field("call") == call && field("operation") == operation && field("route") == "relaxed") {
        return entry.at("calls");
      }
    }
    return 0;
  }
};

struct Rule {
  double share = 0.9;
  std::string window = "{min: 50s, max: 1m}";
  std::string exempt = "[{calls: pwrite64}]";

  // The lead is so long that the leader never waits for a follower in a relaxed call.
  [[nodiscard]] Probe probe(const std::vector<Steps>& steps) const {
    const Scratch folder;
    const std::string policy = folder.write(
        "temporal.yaml",
        fmt::format("version: 1\nextends: base\nlead: {{buffer: 16MiB, records: 99999, time: 1m}}\n"
                    "temporal: {{threshold: {}, share: {}, window: {}, exempt: {}}}\n",
                    kThreshold, share, window, exempt));
    Command arguments;
    for (const auto& [step, count] : steps) {
      arguments.insert(arguments.end(), {step, std::to_string(count)});
    }
    Probe result{Tandem{}.policy(policy).run(fixture("probe_routes", arguments)), {}};
    std::istringstream lines(result.run.out);
    for (std::string line; std::getline(lines, line);) result.letters.push_back(line);
    return result;
  }
};

// By Hoeffding's inequality, the mean of this many fair draws is further from its expectation in
// fewer than one in ten million runs.
double tolerance(int draws) { return std::sqrt(std::log(2 / 1e-7) / (2 * draws)); }

TEST(Temporal, NoCallIsExemptBeforeTheThreshold) {
  const Probe probe = Rule{}.probe({{"write", kThreshold}});
  ASSERT_EQ(probe.run.status, 0) << probe.run;
  EXPECT_EQ(probe.relaxed("pwrite64"), 0);
  EXPECT_THAT(probe.letters.at(0), Each('l'));
}

TEST(Temporal, ExemptionsStartAtTheThreshold) {
  const Probe probe = Rule{}.probe({{"write", kThreshold}, {"write", 10}});
  ASSERT_EQ(probe.run.status, 0) << probe.run;
  EXPECT_GT(probe.relaxed("pwrite64"), 0);
}

TEST(Temporal, AfterTheWindowApprovalsStartAfresh) {
  const Probe probe = Rule{.window = "{min: 1s, max: 1200ms}"}.probe(
      {{"write", kThreshold + 50}, {"sleep", 1300}, {"write", kThreshold}, {"write", 50}});
  ASSERT_EQ(probe.run.status, 0) << probe.run;
  EXPECT_THAT(probe.letters.at(0), Contains('r'));
  EXPECT_THAT(probe.letters.at(1), Each('l'));
  EXPECT_THAT(probe.letters.at(2), Contains('r'));
}

TEST(Temporal, TheShareIsAsConfigured) {
  for (const double share : {0.25, 0.75}) {
    const Probe probe = Rule{.share = share}.probe({{"write", kThreshold + kDraws}});
    ASSERT_EQ(probe.run.status, 0) << probe.run;
    EXPECT_NEAR(probe.relaxed("pwrite64") / double{kDraws}, share, tolerance(kDraws));
  }
}

// Independent draws at a share of one half differ in half of the places.
TEST(Temporal, EachRunHasAnotherPattern) {
  const auto pattern = [] {
    return Rule{.share = 0.5}.probe({{"write", kThreshold}, {"write", kDraws}}).letters.at(1);
  };
  const std::string first = pattern();
  const std::string second = pattern();
  const int differences = std::inner_product(first.begin(), first.end(), second.begin(), 0,
                                             std::plus{}, std::not_equal_to{});
  EXPECT_NEAR(differences / double{kDraws}, 0.5, tolerance(kDraws));
}

TEST(Temporal, AWindowIsOnlyForLikeCalls) {
  const Probe probe =
      Rule{}.probe({{"write", kThreshold + 50}, {"other_kind", 50}, {"other_site", 50}});
  ASSERT_EQ(probe.run.status, 0) << probe.run;
  EXPECT_THAT(probe.letters.at(0), Contains('r'));
  EXPECT_THAT(probe.letters.at(1), Each('l'));
  EXPECT_THAT(probe.letters.at(2), Each('l'));
}

// Read-only opens have earned a window at the very site that the sensitive opens then use.
TEST(Temporal, ASensitiveCallIsNeverExempt) {
  const Rule widest{.exempt =
                        "[{classes: [time, info, wait, random, timer, advice, lookup, read, write, "
                        "sync, poll, query, control, open, accept, close, descriptor, network]}]"};
  std::vector<Steps> steps;
  for (const char* step : {"open", "open_to_write", "create", "protect", "signal", "read_proc"}) {
    steps.push_back({step, kThreshold + 50});
  }
  const Probe probe = widest.probe(steps);
  ASSERT_EQ(probe.run.status, 0) << probe.run;
  EXPECT_GT(probe.relaxed("openat", "read-only"), 0);
  for (size_t i = 1; i < steps.size(); ++i) {
    EXPECT_THAT(probe.letters.at(i), Each('l')) << steps[i].step;
  }
}

TEST(Temporal, AskingForASensitiveCallStartsNothing) {
  const Probe probe = Rule{.exempt = "[{calls: mprotect}]"}.probe({{"protect", 1}});
  EXPECT_EQ(probe.run.status, kOwnError);
  EXPECT_THAT(probe.run.err, HasSubstr("sensitive"));
  EXPECT_EQ(probe.run.out, "");
}

}  // namespace
}  // namespace tandem::test
