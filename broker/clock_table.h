// What a domain has in addition with parallel threads: a lane for each task, and a table of clocks
// for each replica.
//
// A lane is a stream in the usual format, with one task that never gives up the turn. A clock is
// held by one task at a time, and counts its holders. The leader appends each count that a task
// has drawn, its ticket, to that task's lane, and the task's twins wait until their clock shows it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "broker/domain_state.h"
#include "broker/hidden_layout.h"

namespace tandem::broker {

using ClockId = uint16_t;

namespace clocks {
inline constexpr ClockId kNone = 0;
inline constexpr ClockId kRuntime = 1;   // The allocator, the lists of threads, robust mutexes.
inline constexpr ClockId kMappings = 2;  // Calls that change or copy the address space.
inline constexpr ClockId kMessages = 3;  // Calls by which one task can tell another something.
inline constexpr ClockId kEpoll = 4;     // The shadow map of cookies.
inline constexpr ClockId kFileMap = 5;
inline constexpr ClockId kSpares = 6;
inline constexpr ClockId kSections = 7;   // See ipmon/parallel/sections.h.
inline constexpr ClockId kGroups = 1024;  // Addresses are hashed to this many clocks of each kind.
inline constexpr ClockId kOuter = 8;
inline constexpr ClockId kInner = kOuter + kGroups;
inline constexpr ClockId kPersonal =
    kInner + kGroups;  // One for each task; see ipmon/parallel/exclusive_run.h.
inline constexpr ClockId kCount = kPersonal + kMaxTasks;

// A task keeps these while it runs the program. The leader alone decides when to take them.
constexpr bool is_kept(ClockId id) { return id == kSections || id >= kPersonal; }

// These guard what one replica has for itself, so no tickets are drawn.
constexpr bool is_plain_lock(ClockId id) { return id == kFileMap || id == kSpares; }
}  // namespace clocks

struct alignas(kCacheLine) Clock {
  std::atomic<uint32_t> holder;  // A futex word: a task, and turn::kContended.
  std::atomic<uint32_t> time;
  std::atomic<uint32_t> sleepers;   // Tasks of a follower that wait for their ticket.
  std::atomic<uint32_t> hogged_at;  // One more than a time at which waiting was in vain.
  std::atomic<uint32_t> mutexes;    // Of a personal clock: how many its task holds.
  uint16_t last_holder;
};

// The value of an Order record.
struct Ticket {
  uint32_t time;
  uint32_t tag;  // Tells this step of the task from others, so that a spurious one is noticed.
};

// What the leader got from a call that the twin did not make. Another task may ask for it.
struct SpareResult {
  uint64_t call;  // A hash of the row and the arguments, or 0.
  int64_t value;
  uint32_t time_ms;
  std::array<std::byte, 488> outputs;
};

struct ClockTable {
  std::atomic<uint32_t>& bell_for(ClockId clock, uint32_t time) {
    return bells[(clock * 61U + time) % bells.size()];
  }

  // Ends the present holder's time. `wake(word, count)` is a futex wake-up.
  template <typename Wake>
  void release(ClockId id, bool leads, Wake wake) {
    Clock& clock = clocks[id];
    if (leads || clocks::is_plain_lock(id)) {
      if ((clock.holder.exchange(0) & turn::kContended) != 0) wake(clock.holder, 1);
      return;
    }
    clock.holder.store(0, std::memory_order_relaxed);
    std::atomic<uint32_t>& bell = bell_for(id, clock.time.fetch_add(1) + 1);
    if (clock.sleepers.load() != 0 && bell.exchange(0) != 0) wake(bell, INT32_MAX);
  }

  std::array<Clock, clocks::kCount> clocks;
  std::array<std::atomic<uint32_t>, 1024> bells;
  std::array<SpareResult, 32> spares;
  uint32_t next_spare;
  alignas(kCacheLine) std::atomic<uint32_t> tangle_count;
  std::array<std::atomic<uint64_t>, 15> tangles;       // Addresses of mutexes.
  alignas(kCacheLine) std::atomic<uint32_t> messages;  // Calls that may have told something.
};

// Offsets into the memory of the lanes.
namespace lanes {

inline constexpr uint64_t kMaxRingBytes = 4 * kMiB;
inline constexpr uint64_t kTableBytes = align_up(sizeof(ClockTable), kPageBytes);

constexpr uint64_t clock_table(uint32_t replica) { return replica * kTableBytes; }
constexpr uint64_t state(uint64_t task) {
  return clock_table(kMaxReplicas) + task * kDomainStateBytes;
}
constexpr uint64_t ring(uint64_t task) { return state(kMaxTasks) + task * kMaxRingBytes; }
constexpr uint64_t ring_bytes(uint64_t wanted) {
  return wanted < kMaxRingBytes ? wanted : kMaxRingBytes;
}

inline constexpr uint64_t kBytes = ring(kMaxTasks);
static_assert(hidden::kLanes + kBytes <= kHiddenBytes);

}  // namespace lanes
}  // namespace tandem::broker
