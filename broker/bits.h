// The positions of a word's set bits, from the lowest, as a range.
#pragma once

#include <bit>
#include <cstdint>

namespace tandem::broker {

struct Bits {
  [[nodiscard]] constexpr Bits begin() const { return *this; }
  [[nodiscard]] static constexpr Bits end() { return {}; }
  constexpr uint32_t operator*() const { return std::countr_zero(word); }
  constexpr void operator++() { word &= word - 1; }
  constexpr bool operator==(const Bits&) const = default;

  uint64_t word = 0;
};

}  // namespace tandem::broker
