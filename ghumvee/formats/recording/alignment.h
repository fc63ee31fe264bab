// The shortest way to edit one sequence into another, by Myers's algorithm.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "broker/window.h"

namespace tandem::recording {

// Stretches of the two sequences that stand for each other. One may be empty.
struct Gap {
  broker::Span left;
  broker::Span right;
};

// All that lies between the gaps is equal. After many differences the search starts afresh from
// where it has got furthest, which keeps time and memory linear but may miss the shortest way.
std::vector<Gap> align(std::span<const uint64_t> left, std::span<const uint64_t> right);

}  // namespace tandem::recording
