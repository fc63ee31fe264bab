// A replica's share of the address space, and addresses that mean the same in every replica.
#pragma once

#include <cstdint>

namespace tandem::broker {

inline constexpr uint64_t kPageBytes = 4096;
inline constexpr uint64_t kWindowBytes = 1ULL << 40;

constexpr uint64_t align_down(uint64_t value, uint64_t unit) { return value & ~(unit - 1); }
constexpr uint64_t align_up(uint64_t value, uint64_t unit) {
  return align_down(value + unit - 1, unit);
}

struct Span {
  uint64_t start = 0;
  uint64_t size = 0;

  [[nodiscard]] constexpr uint64_t end() const { return start + size; }
  [[nodiscard]] constexpr bool contains(uint64_t address) const { return address - start < size; }
  // Safe against lengths that wrap around.
  [[nodiscard]] constexpr bool overlaps(Span other) const {
    return contains(other.start) || other.contains(start);
  }
};

// A portable address is this tag plus an offset into the window, or any other address unchanged.
// The tag is not canonical, so no valid pointer has it.
inline constexpr Span kPortableWindow{0x7a7aULL << 48, kWindowBytes};

struct Window {
  uint64_t base = 0;

  [[nodiscard]] constexpr Span span() const { return {base, kWindowBytes}; }
  [[nodiscard]] constexpr uint64_t to_portable(uint64_t address) const {
    return span().contains(address) ? address - base + kPortableWindow.start : address;
  }
  [[nodiscard]] constexpr uint64_t to_local(uint64_t address) const {
    return kPortableWindow.contains(address) ? address - kPortableWindow.start + base : address;
  }
};

}  // namespace tandem::broker
