// The shortest way to edit one sequence into another, by Myers's algorithm.
#include <algorithm>

#include "ghumvee/formats/recording/diff.h"

namespace tandem::recording {
namespace {

constexpr int64_t kMostEdits = 512;
constexpr int64_t kUnreached = -1;

struct Point {
  int64_t left = 0;
  int64_t right = 0;
};

class Search {
 public:
  Search(std::span<const uint64_t> left, std::span<const uint64_t> right)
      : left_(left), right_(right) {}

  // Adds the gaps on the way, and returns how far it has come.
  Point run(Point origin, std::vector<Gap>& gaps) {
    reach_.assign(1, {slide({})});
    int64_t best = 0;
    for (int64_t edits = 1; edits <= kMostEdits && !is_end(point_at(edits - 1, best)); ++edits) {
      std::vector<int64_t> row(edits + 1, kUnreached);
      int64_t furthest = kUnreached;
      for (int64_t diagonal = -edits; diagonal <= edits; diagonal += 2) {
        const Point start = step_onto(edits, diagonal).second;
        if (start.left == kUnreached) continue;
        const int64_t reached = row[(diagonal + edits) / 2] = slide(start);
        if (2 * reached - diagonal <= furthest) continue;
        furthest = 2 * reached - diagonal;
        best = diagonal;
      }
      reach_.push_back(std::move(row));
    }
    add_gaps(origin, best, gaps);
    const Point end = point_at(std::ssize(reach_) - 1, best);
    return {origin.left + end.left, origin.right + end.right};
  }

 private:
  [[nodiscard]] bool is_end(Point point) const {
    return point.left == std::ssize(left_) && point.right == std::ssize(right_);
  }

  [[nodiscard]] int64_t slide(Point point) const {
    return std::ranges::mismatch(left_.subspan(point.left), right_.subspan(point.right)).in1 -
           left_.begin();
  }

  [[nodiscard]] Point point_at(int64_t edits, int64_t diagonal) const {
    const int64_t left =
        std::abs(diagonal) > edits ? kUnreached : reach_[edits][(diagonal + edits) / 2];
    return {left, left - diagonal};
  }

  // From where and to where the last of these edits goes.
  [[nodiscard]] std::pair<Point, Point> step_onto(int64_t edits, int64_t diagonal) const {
    const Point drop = point_at(edits - 1, diagonal - 1);
    const Point add = point_at(edits - 1, diagonal + 1);
    const bool can_drop = drop.left != kUnreached && drop.left < std::ssize(left_);
    const bool can_add = add.left != kUnreached && add.right < std::ssize(right_);
    if (can_add && (!can_drop || add.left > drop.left)) return {add, {add.left, add.right + 1}};
    return {drop, {can_drop ? drop.left + 1 : kUnreached, drop.right}};
  }

  void add_gaps(Point origin, int64_t diagonal, std::vector<Gap>& gaps) const {
    std::vector<std::pair<Point, Point>> steps;
    for (int64_t edits = std::ssize(reach_) - 1; edits > 0; --edits) {
      const Point from = steps.emplace_back(step_onto(edits, diagonal)).first;
      diagonal = from.left - from.right;
    }
    std::ranges::reverse(steps);
    for (const auto& [from, to] : steps) {
      const auto left = static_cast<uint64_t>(origin.left + from.left);
      const auto right = static_cast<uint64_t>(origin.right + from.right);
      if (gaps.empty() || gaps.back().left.end() != left || gaps.back().right.end() != right)
        gaps.push_back({{left, 0}, {right, 0}});
      gaps.back().left.size += to.left - from.left;
      gaps.back().right.size += to.right - from.right;
    }
  }

  std::span<const uint64_t> left_;
  std::span<const uint64_t> right_;
  std::vector<std::vector<int64_t>> reach_;  // On the left, by edits and diagonal.
};

}  // namespace

std::vector<Gap> align(std::span<const uint64_t> left, std::span<const uint64_t> right) {
  std::vector<Gap> gaps;
  for (Point at; at.left < std::ssize(left) || at.right < std::ssize(right);) {
    at = Search(left.subspan(at.left), right.subspan(at.right)).run(at, gaps);
  }
  return gaps;
}

}  // namespace tandem::recording
