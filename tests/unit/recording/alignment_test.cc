#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <ranges>

#include "ghumvee/formats/recording/diff.h"

namespace tandem::recording {
namespace {

using Sequence = std::vector<uint64_t>;

size_t longest_common(const Sequence& left, const Sequence& right) {
  std::vector<size_t> row(right.size() + 1);
  for (const uint64_t element : left) {
    const std::vector<size_t> above = row;
    for (size_t at = 0; at < right.size(); ++at)
      row[at + 1] = element == right[at] ? above[at] + 1 : std::max(row[at], above[at + 1]);
  }
  return row.back();
}

// What is left of one side without its gaps.
Sequence kept(Sequence side, const std::vector<Gap>& gaps, broker::Span Gap::*part) {
  for (const auto& gap : std::views::reverse(gaps)) {
    const broker::Span span = gap.*part;
    side.erase(side.begin() + static_cast<long>(span.start),
               side.begin() + static_cast<long>(span.end()));
  }
  return side;
}

Sequence draw(std::mt19937& random, size_t longest) {
  Sequence sequence(random() % longest);
  std::ranges::generate(sequence, [&] { return random() % 4; });
  return sequence;
}

TEST(Alignment, KeepsALongestCommonSequence) {
  std::mt19937 random(std::random_device{}());
  for (int round = 0; round < 2000; ++round) {
    const Sequence left = draw(random, 20);
    const Sequence right = draw(random, 20);
    SCOPED_TRACE(testing::PrintToString(std::pair(left, right)));
    const std::vector<Gap> gaps = align(left, right);
    ASSERT_EQ(kept(left, gaps, &Gap::left), kept(right, gaps, &Gap::right));
    ASSERT_EQ(kept(left, gaps, &Gap::left).size(), longest_common(left, right));
  }
}

TEST(Alignment, StaysSoundPastItsLimitOfEdits) {
  std::mt19937 random(std::random_device{}());
  for (int round = 0; round < 5; ++round) {
    const Sequence left = draw(random, 8000);
    const Sequence right = draw(random, 8000);
    const std::vector<Gap> gaps = align(left, right);
    ASSERT_EQ(kept(left, gaps, &Gap::left), kept(right, gaps, &Gap::right));
  }
}

}  // namespace
}  // namespace tandem::recording
