// The leader's stacks at calls that it does not wait at. It may be far ahead by the time that a
// follower differs, and a report still needs its backtrace there.
//
// A server makes its calls from a few places over and over, so each stack is copied once. Later
// calls only find that they have the same site, depth and innermost callers.
#pragma once

#include <array>
#include <cstdint>

#include "broker/task_state.h"

namespace tandem::broker {

struct StackNotes {
  static constexpr size_t kCount = 64;
  static constexpr size_t kRecords = 16384;

  struct alignas(kCacheLine) Key {
    uint64_t rip, rsp;
    uint32_t copied_ms, used_ms;
    uint8_t caller_count;
    std::array<uint8_t, 4> caller_at;  // In words from `rsp`.
    std::array<uint64_t, 4> callers;
  };
  struct Copy {
    Frame frame;
    uint64_t bytes;
    std::array<uint64_t, 2031> words;
  };
  // ghumvee writes this. It tells return addresses from data.
  struct Code {
    uint64_t count;
    std::array<Span, 255> spans;  // In ascending order.
  };

  // Parallel tasks count their records each by itself.
  static constexpr size_t place_of(uint32_t sequence, uint16_t task) {
    return (sequence + task * 4099U) % kRecords;
  }

  std::array<Key, kCount> keys;
  Code code;
  std::array<uint8_t, kRecords> key_of_record;
  std::array<Copy, kCount> copies;
};
static_assert(hidden::kStackNotes + sizeof(StackNotes) <= hidden::kFileMap);

}  // namespace tandem::broker
