// What the agent of parallel threads keeps for one task. Zeroed, the task is in no region.
#pragma once

#include <array>
#include <cstdint>

#include "broker/clock_table.h"
#include "broker/order.h"

namespace tandem::broker {

// Two outer clocks in ascending order, then an inner one.
using RegionClocks = std::array<ClockId, 3>;

struct OpenRegion {
  uint64_t stack;  // The stack pointer at its start, if it ends there too.
  uint64_t object;
  uint32_t tag;
  RegionClocks clocks;
  Order order;
};

struct ClockReader {
  uint64_t caller;
  uint32_t second;   // What it has read last,
  uint32_t time_ms;  // and when.
};

struct AgentState {
  std::array<OpenRegion, 16> regions;
  uint32_t depth;
  uint32_t untracked;   // Annotated regions that found no room above.
  RegionClocks needed;  // By the code that now runs.
  RegionClocks held;    // A follower holds the leader's clocks, or none in a spurious step.
  uint32_t messages_seen;
  uint32_t steps_with_signal;
  uint32_t spurious_in_a_row;
  std::array<uint64_t, 8> mutexes;  // That it holds, or is trying to.
  uint32_t mutex_count;
  uint64_t new_tangle;  // A mutex that it has nested, until it tells the others.
  bool is_exclusive;
  std::array<ClockReader, 16> clock_readers;
};

}  // namespace tandem::broker
