// A replica's share of the address space, and addresses that mean the same in every replica.
#pragma once

#include <cstdint>

namespace tandem::broker {

inline constexpr uint64_t kPageBytes = 4096;
// All of a replica lies in this much of its window, but for reservations that do not fit.
inline constexpr uint64_t kWindowBytes = 1ULL << 40;
inline constexpr uint64_t kMostWindowBytes = 16 * kWindowBytes;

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
inline constexpr Span kPortableWindow{0x7a7aULL << 48, kMostWindowBytes};

// With the shuffled layout, each code object has a slot of this zone to itself. These are offsets
// into the window.
inline constexpr Span kCodeZone{4ULL << 30, 128ULL << 30};
inline constexpr uint64_t kCodeSlotBytes = 256ULL << 20;
inline constexpr uint64_t kShiftPages = 16;  // A slot's content is shifted by fewer than this.

// Files of data are mapped here if they fit, so that IP-MON knows a buffer that an outsider can
// change by its address. It too is a part of the window.
inline constexpr Span kDataFileZone{1ULL << 30, 3ULL << 30};

struct Window {
  uint64_t base = 0;
  uint32_t seed = 0;  // The same in all replicas.
  uint16_t rank = 0;  // Another in each, below kShiftPages.
  uint8_t extra_tebibytes = 0;
  uint8_t has_own_heap = 0;  // See broker/heap_layout.h.

  [[nodiscard]] constexpr uint64_t extra_bytes() const { return extra_tebibytes * kWindowBytes; }
  [[nodiscard]] constexpr Span span() const { return {base, kWindowBytes + extra_bytes()}; }
  [[nodiscard]] constexpr uint64_t to_portable(uint64_t address) const {
    if (!span().contains(address)) return address;
    const uint64_t offset = address - base;
    return kPortableWindow.start + rotate_in_slot(offset, -shift_at(offset));
  }
  [[nodiscard]] constexpr uint64_t to_local(uint64_t address) const {
    const uint64_t offset = address - kPortableWindow.start;
    if (offset >= span().size) return address;
    return base + rotate_in_slot(offset, shift_at(offset));
  }

 private:
  // An odd stride gives every rank another shift, so bits 12 to 15 differ between any two replicas.
  [[nodiscard]] constexpr uint64_t shift_at(uint64_t offset) const {
    if (!kCodeZone.contains(offset)) return 0;
    const uint64_t stride = (offset / kCodeSlotBytes + seed) * 0x9e37'79b9'7f4a'7c15 >> 60U | 1U;
    return rank * stride % kShiftPages * kPageBytes;
  }
  // Wrapping round keeps the translation one to one, also for addresses at which nothing is mapped.
  static constexpr uint64_t rotate_in_slot(uint64_t offset, uint64_t shift) {
    return align_down(offset, kCodeSlotBytes) + (offset + shift) % kCodeSlotBytes;
  }
};

}  // namespace tandem::broker
