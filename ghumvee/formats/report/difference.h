// Where the arguments of two replicas part.
#pragma once

#include <cstddef>
#include <optional>
#include <tuple>

#include "broker/codec.h"

namespace tandem::report {

// A place in one argument. Earlier places compare less.
struct Spot {
  std::optional<size_t> piece;  // Without one, it is the argument's own value.
  size_t offset = 0;

  bool operator<(const Spot& other) const {
    return std::tie(piece, offset) < std::tie(other.piece, other.offset);
  }
};

// Both calls have the same row. What a payload that is cut short lacks is no difference.
std::optional<Spot> first_difference(const broker::EnteredCall& left,
                                     const broker::EnteredCall& right, size_t arg);

}  // namespace tandem::report
