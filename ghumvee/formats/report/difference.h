// Where the arguments of two replicas part.
#pragma once

#include <compare>
#include <cstddef>
#include <optional>

#include "broker/codec.h"

namespace tandem::report {

// A place in one argument. Earlier places compare less.
struct Spot {
  std::optional<size_t> piece;  // Without one, it is the argument's own value.
  size_t offset = 0;

  auto operator<=>(const Spot& other) const = default;
};

// Both calls must have the same row. Bytes that a truncated payload lacks count as equal.
std::optional<Spot> first_difference(const broker::EnteredCall& left,
                                     const broker::EnteredCall& right, size_t arg);

}  // namespace tandem::report
