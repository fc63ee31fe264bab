// Each row of the call table is a claim about Linux. tests/differential/ makes up calls from the
// rows, and they must come out the same natively and under each route.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "tests/harness/names.h"
#include "tests/harness/tandem.h"

namespace tandem::test {
namespace {

// Between them they take each call by every route that it can have.
const std::vector<std::string> kRoutePresets{"strict", "guarded", "server", "fast"};
constexpr int kEpisodesInRun = 80;
// These go through the whole table.
constexpr int kOrderedEpisodes = 2 * kEpisodesInRun;

using Lines = std::vector<std::string>;
using Episodes = std::map<int, Lines>;

Lines lines_in(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Episodes run_probe(Tandem tandem, int seed, int first, int count, int least_alarm_ms = 0) {
  const Outcome run = tandem.unprivileged().isolated().time_limit(300s).run(
      {built_file("bin/differential_probe"), std::to_string(seed), std::to_string(first),
       std::to_string(count), std::to_string(least_alarm_ms)});
  EXPECT_EQ(run.status, 0) << "with seed " << seed << ", from episode " << first << ": " << run.err;
  Episodes episodes;
  for (const std::string& line : lines_in(run.out)) {
    if (line.starts_with("episode ")) episodes[first + std::ssize(episodes)];
    episodes.rbegin()->second.push_back(line);
  }
  return episodes;
}

// The probe's alarm ends calls that wait, but it may also come during one that is merely slow.
constexpr std::string_view kAlarm = " (alarm)";

std::string without_alarm(std::string line) {
  const size_t at = line.find(kAlarm);
  return at == std::string::npos ? line : line.erase(at, kAlarm.size());
}

bool are_alike(const Lines& some, const Lines& others) {
  return std::ranges::equal(some, others, {}, without_alarm, without_alarm);
}

bool can_happen_natively(const Lines& lines, int seed, int episode) {
  for (int round = 0; round < 5; ++round) {
    if (are_alike(run_probe(Tandem::native(), seed, episode, 1)[episode], lines)) return true;
  }
  return false;
}

bool is_as_native_given_time(const Tandem& tandem, int seed, int episode) {
  constexpr int kAlarmMs = 300;
  return are_alike(run_probe(tandem, seed, episode, 1, kAlarmMs)[episode],
                   run_probe(Tandem::native(), seed, episode, 1, kAlarmMs)[episode]);
}

void expect_as_native(const Episodes& native, const std::string& preset, int seed) {
  const Tandem tandem = Tandem{}.policy(preset);
  for (const auto& [episode, lines] :
       run_probe(tandem, seed, native.begin()->first, std::ssize(native))) {
    const Lines& expected = native.at(episode);
    // The kernel too does not always do the same, for example when it is late with a packet.
    if (are_alike(lines, expected) || can_happen_natively(lines, seed, episode)) continue;
    const auto [ours, theirs] =
        std::ranges::mismatch(lines, expected, {}, without_alarm, without_alarm);
    const bool was_cut_short = (ours != lines.end() && *ours != without_alarm(*ours)) ||
                               (theirs != expected.end() && *theirs != without_alarm(*theirs));
    if (was_cut_short && is_as_native_given_time(tandem, seed, episode)) continue;
    ADD_FAILURE() << fmt::format("differential_probe {} {} 1\n  natively: {}\n  under {}: {}", seed,
                                 episode, theirs == expected.end() ? "" : *theirs, preset,
                                 ours == lines.end() ? "" : *ours);
  }
}

using Differential = testing::TestWithParam<std::string>;

TEST_P(Differential, FindsNothingInAnyRow) {
  expect_as_native(run_probe(Tandem::native(), 1, 0, kOrderedEpisodes), GetParam(), 1);
}

INSTANTIATE_TEST_SUITE_P(Presets, Differential, testing::ValuesIn(kRoutePresets), CaseName{});

TEST(DifferentialProbe, CallsEachRowOrSaysWhyNot) {
  std::set<std::string> called;
  for (const auto& [episode, lines] : run_probe(Tandem::native(), 1, 0, kOrderedEpisodes)) {
    for (const std::string& line : lines) called.insert(line.substr(0, line.find('(')));
  }
  for (const std::string& row :
       lines_in(Tandem::native().run({built_file("bin/differential_probe")}).out))
    EXPECT_TRUE(called.contains(row) || row.find(" is skipped: ") != std::string::npos) << row;
}

// The parameter is the first seed, unless TANDEM_TEST_SEED gives one. TANDEM_TEST_SECONDS sets how
// long it goes on.
using DifferentialSearch = testing::TestWithParam<int>;

TEST_P(DifferentialSearch, FindsNothing) {
  const auto end = std::chrono::steady_clock::now() + load_time();
  int episodes = 0;
  const char* first_seed = std::getenv("TANDEM_TEST_SEED");
  for (int seed = first_seed != nullptr ? std::stoi(first_seed) : GetParam();
       std::chrono::steady_clock::now() < end; ++seed) {
    // Two runs go through the table, and the next two mix its rows.
    const Episodes native =
        run_probe(Tandem::native(), seed, seed % 4 * kEpisodesInRun, kEpisodesInRun);
    for (const std::string& preset : kRoutePresets) expect_as_native(native, preset, seed);
    episodes += kEpisodesInRun;
  }
  fmt::print("{} episodes, each natively and under {} presets\n", episodes, kRoutePresets.size());
}

INSTANTIATE_TEST_SUITE_P(Long, DifferentialSearch, testing::Values(1000));

}  // namespace
}  // namespace tandem::test
