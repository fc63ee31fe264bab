// The heap that a follower has to itself under --heap diverse. Its allocator (broker/heap/) keeps
// it, and both monitors read it. The program can write to all of it, so nothing in it is trusted.
//
// The follower still calls the program's own allocator, so that its memory calls stay those of the
// leader. The block which that gives is the *stock* block. It lies where the leader's does, and the
// program gets a block of this heap in its place.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "broker/hidden_layout.h"

namespace tandem::broker::heap {

// The functions that lead here, by what their arguments mean.
enum class Function : uint8_t {
  Malloc,         // (size)
  Calloc,         // (count, size)
  Memalign,       // (alignment, size)
  PosixMemalign,  // (where to store the block, alignment, size)
  Valloc,         // (size), aligned to a page
  Pvalloc,        // (size), in whole pages
  AlignedNew,     // (size, alignment)
  Mallocx,        // (size, flags)
  Realloc,        // (block, size)
  Rallocx,        // (block, size, flags)
  Xallocx,        // (block, size, extra, flags), in place
  Free,           // (block)
  UsableSize,     // (block)
};
constexpr bool takes_block(Function function) { return function >= Function::Realloc; }

// What the allocator asks of ghumvee, by a `syscall` with this in rdi.
enum class Request : uint8_t {
  Grow,   // Map the slabs of class rsi from number rdx, up to number r10.
  Purge,  // Give their pages back.
  Fence,  // Forbid access to the slot at the offset in rsi.
  Unfence,
  Fail,  // The program has made the Misuse in rdx with the pointer in rsi.
};
enum class Misuse : uint8_t { DoubleFree, InvalidFree, Overflow, Underflow };

// Each class of sizes has an area of the zone: its slabs, and then their records. That of class 0
// holds the rest. The zone is given as offsets into the window, and all else as offsets into it.
inline constexpr size_t kClasses = 80;
inline constexpr uint64_t kSlabAreaBytes = 2 * kGiB;
inline constexpr uint64_t kAreaBytes = kSlabAreaBytes + kGiB;
inline constexpr Span kZone{kCodeZone.end(), kClasses* kAreaBytes};
inline constexpr uint64_t kControl = kMiB;  // The code comes before it.
inline constexpr uint64_t kOpenCalls = kControl + 64 * kKiB;
inline constexpr uint64_t kStackTop = 2 * kMiB;
inline constexpr uint64_t kAliases = kStackTop;
inline constexpr uint64_t kAliasCount = 1 << 16;
inline constexpr uint64_t kQuarantine = 3 * kMiB;  // A ring of pointers to blocks.

inline constexpr uint64_t kLargestBlock = 8 * kMiB;
inline constexpr uint64_t kFrontGuardBytes = 16;
inline constexpr uint64_t kBackGuardBytes = 8;
inline constexpr size_t kSiteBits = 11;

// What is known about the block in one slot. It outlasts the block, until the slot is taken again.
struct Block {
  enum State : uint8_t { Unused, Live, Freed };  // An unused slot holds zeros.

  [[nodiscard]] constexpr uint64_t stock() const { return uint64_t{stock_words} * 8; }
  [[nodiscard]] constexpr uint64_t offset() const { return uint64_t{offset_units} * 16; }
  [[nodiscard]] constexpr uint64_t back_guard() const { return is_marked != 0 ? size : usable; }

  uint64_t stock_words : 44;
  uint64_t offset_units : 9;          // From the start of the slot.
  uint64_t allocated_at : kSiteBits;  // A position in Control::sites, as `freed_at` is.
  uint64_t size : 24;
  uint64_t usable : 24;  // What malloc_usable_size says, which the program may use too.
  uint64_t state : 2;
  uint64_t is_marked : 1;  // Filler follows its size, since the program has not asked for more.
  uint64_t is_zeroed : 1;
  uint64_t freed_at : kSiteBits;
};
static_assert(sizeof(Block) == 16);

// The record of a slab. A Block for each of its slots follows.
struct Slab {
  static constexpr uint32_t kMostSlots = 256;

  std::array<uint64_t, kMostSlots / 64>
      taken;                // One bit for each slot that is in use or held back.
  uint32_t next_with_room;  // One more than its number, or 0.
  uint32_t count;
  bool is_spare;  // It is empty, and still has its pages.
};

// Each free finds its slot by two divisions, and a multiplication is several times faster. It is
// exact for all numbers of 32 bits.
struct Divisor {
  static constexpr Divisor of(uint32_t divisor) { return {UINT64_MAX / divisor + 1}; }
  [[nodiscard]] constexpr uint32_t divide(uint32_t number) const {
    return static_cast<__uint128_t>(reciprocal) * number >> 64U;
  }

  uint64_t reciprocal = 0;
};

struct Shape {
  uint32_t slot_bytes = 0;
  uint32_t slots = 0;
  uint32_t slab_bytes = 0;
  uint32_t record_bytes = 0;
  uint32_t most_slabs = 0;
  Divisor slot_divisor, slab_divisor;
};

// Up to 256 bytes the classes are 16 apart, and then there are four to each doubling.
constexpr uint32_t class_for(uint64_t bytes) {
  if (bytes <= 256) return (bytes - 1) / 16;
  const auto shift = static_cast<uint32_t>(std::bit_width(bytes - 1)) - 3;
  return 16 + 4 * (shift - 6) + ((bytes - 1) >> shift) - 4;
}

inline constexpr auto kShapes = [] {
  std::array<Shape, kClasses> shapes;
  for (uint32_t index = 1; index < kClasses; ++index) {
    Shape& shape = shapes.at(index);
    shape.slot_bytes = index < 16 ? 16 * (index + 1) : (5 + index % 4) << (index / 4 + 2);
    shape.slots = std::clamp<uint32_t>(32 * kKiB / shape.slot_bytes, 1, Slab::kMostSlots);
    shape.slab_bytes = align_up(uint64_t{shape.slots} * shape.slot_bytes, kPageBytes);
    shape.slot_divisor = Divisor::of(shape.slot_bytes);
    shape.slab_divisor = Divisor::of(shape.slab_bytes);
    shape.record_bytes = sizeof(Slab) + shape.slots * sizeof(Block);
    shape.most_slabs = std::min(kSlabAreaBytes / shape.slab_bytes,
                                (kAreaBytes - kSlabAreaBytes) / shape.record_bytes);
  }
  return shapes;
}();
static_assert(class_for(257) == 16 && kShapes[16].slot_bytes == 320);
static_assert(class_for(kShapes.back().slot_bytes) == kClasses - 1);

// A slot, and the offsets of what belongs to it. Class 0 stands for none, which is faster than a
// std::optional.
struct Place {
  constexpr explicit operator bool() const { return size_class != 0; }
  [[nodiscard]] constexpr const Shape& shape() const { return kShapes[size_class]; }
  [[nodiscard]] constexpr uint64_t slab_offset() const {
    return size_class * kAreaBytes + uint64_t{slab} * shape().slab_bytes;
  }
  [[nodiscard]] constexpr uint64_t slot_offset() const {
    return slab_offset() + uint64_t{slot} * shape().slot_bytes;
  }
  [[nodiscard]] constexpr uint64_t record_offset() const {
    return size_class * kAreaBytes + kSlabAreaBytes + uint64_t{slab} * shape().record_bytes;
  }
  [[nodiscard]] constexpr uint64_t block_offset() const {
    return record_offset() + sizeof(Slab) + slot * sizeof(Block);
  }

  uint32_t size_class = 0;
  uint32_t slab = 0;
  uint32_t slot = 0;
};

// The slot that has this offset, whether or not it is mapped. A slab's padding counts to its last.
constexpr Place place_at(uint64_t offset) {
  if (offset < kAreaBytes || offset >= kZone.size) return {};
  const auto size_class = static_cast<uint32_t>(offset / kAreaBytes);
  const auto within = static_cast<uint32_t>(offset % kAreaBytes);
  const Shape& shape = kShapes[size_class];
  const uint32_t slab = shape.slab_divisor.divide(within);
  if (slab >= shape.most_slabs) return {};
  const uint32_t slot = shape.slot_divisor.divide(within - slab * shape.slab_bytes);
  return {size_class, slab, std::min(slot, shape.slots - 1)};
}

// Written by ghumvee at exec.
struct Settings {
  uint64_t random = 0;
  uint64_t quarantine_bytes = 0;
  uint8_t filler = 0;       // For the bytes that are not the program's, or that it has not written.
  bool has_fences = false;  // Each block has pages to itself, which fault while it is held back.

  // The rest of the quarantine's bytes are for records and for slabs that are partly empty.
  [[nodiscard]] constexpr uint64_t most_held_bytes() const { return quarantine_bytes / 2; }
  [[nodiscard]] constexpr uint64_t most_spare_bytes() const {
    return std::max(quarantine_bytes / 4, 256 * kKiB);
  }
  [[nodiscard]] constexpr uint64_t most_held_blocks() const { return most_held_bytes() / 64 + 1; }
};

struct Control {
  struct Class {
    uint32_t first_with_room;  // One more than the slab's number, or 0.
    uint32_t slabs;
    uint32_t mapped_slabs;
    bool cannot_grow;
  };

  Settings settings;
  uint64_t oldest_held, held_count, held_bytes;  // Of the quarantine.
  uint64_t spare_bytes;
  std::array<Class, kClasses> classes;
  std::array<uint64_t, 1 << kSiteBits> sites;  // Return addresses. The first stays 0.
};
static_assert(kControl + sizeof(Control) <= kOpenCalls);

constexpr uint64_t base_in(Window window) { return window.base + kZone.start; }

// Whether a task with this instruction or stack pointer is inside the allocator.
constexpr bool is_in_allocator(Window window, uint64_t address) {
  return window.has_own_heap != 0 && address - base_in(window) < kStackTop;
}

}  // namespace tandem::broker::heap
