// What the replicas of one domain and ghumvee share: the stream's positions, the turn, the counts.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "broker/hand_overs.h"
#include "broker/hash_set.h"
#include "broker/record.h"
#include "broker/window.h"

namespace tandem::broker {

inline constexpr size_t kMaxReplicas = 8;
inline constexpr size_t kMaxTasks = 4096;  // In one domain. Task 0 is nobody.
inline constexpr size_t kCacheLine = 64;

// The turn is one futex word: its holder, and these flags.
namespace turn {
inline constexpr uint32_t kHolder = 0xffff;
inline constexpr uint32_t kInKernel = 1U << 16U;   // The holder is in a call and may lose the turn.
inline constexpr uint32_t kContended = 1U << 17U;  // A task may be waiting.
inline constexpr uint32_t kOffered = 1U << 18U;    // Free, but only for a task that has waited.
}  // namespace turn

// What a follower does about an empty stream. Only the follower writes this.
enum class Rest : uint32_t {
  Working,
  Queued,   // It has a record, but waits for other parallel tasks.
  Napping,  // It will look again by itself.
  Asleep,   // It must be rung for the next record.
};

struct FollowerState {
  alignas(kCacheLine) std::atomic<uint64_t> cursor;  // It has checked everything before this.
  alignas(kCacheLine) std::atomic<Rest> rest;
  // One more than the cursor, if a task has made a call there that the leader has not made yet.
  std::atomic<uint64_t> awaits_call;
  std::atomic<uint32_t> spurious_steps;                                    // Of a parallel task.
  alignas(kCacheLine) std::array<std::atomic<uint32_t>, kMaxTasks> bells;  // A futex for each task.
};

struct RowCounts {
  std::array<uint64_t, kRouteCount> calls;
  std::array<uint64_t, kRouteCount> ticks;
  FdKinds kinds;
};

// A replica can write this, so nothing but speed may depend on it.
struct CallNote {
  uint64_t site;
  bool wants_courier;  // A write that is in lockstep only because there is none.
};

// Like calls that ghumvee has approved often enough to relax some of them for a while.
struct Exemption {
  uint64_t site;
  uint32_t until_ms;
  uint16_t row;
  FdKinds kinds;

  [[nodiscard]] bool is_open(uint32_t now_ms, const TemporalRule& rule) const {
    return site != 0 && until_ms - now_ms <= rule.max_window_ms;
  }
};
inline constexpr size_t kMaxExemptions = 64;

constexpr uint16_t file_hash(uint64_t inode) { return inode * 0x9e37'79b9'7f4a'7c15 >> 48U; }

// Zeroed memory is a valid, empty state.
struct DomainState {
  HandOvers hand_overs;

  alignas(kCacheLine) std::atomic<uint64_t> head;

  // The leader waits on `progress` until every follower has reached `awaited`.
  alignas(kCacheLine) std::atomic<uint64_t> awaited;
  std::atomic<uint32_t> progress;
  std::atomic<uint32_t> followers;  // One bit for each replica that reads the stream.
  std::atomic<uint32_t> tasks;
  std::atomic<uint32_t> turn_timeouts;  // Grows while a task waits for the turn in vain.
  bool has_several_processes;
  bool screens_connections;  // ghumvee wants to see each that is accepted.
  uint16_t stream;
  uint32_t tid;  // Of a lane's task.

  alignas(kCacheLine) std::atomic<uint32_t> turn_watcher;  // The latest task to wait for the turn.
  std::atomic<uint32_t> turn_sleepers;                     // Those that have left the watch to it.

  // 0, or one more than the position up to which a recorder has copied the stream.
  alignas(kCacheLine) std::atomic<uint64_t> recorded;

  // From here on, only the holder of the turn writes, apart from ghumvee.
  alignas(kCacheLine) std::atomic<uint32_t> turn;
  uint32_t sequence;
  uint32_t last_holder;
  uint64_t turn_since;
  uint64_t last_parcel_at;    // The end of the latest Enter record that has kForCourier.
  uint64_t last_lockstep_at;  // The end of the latest record of a lockstep call.
  uint64_t tail;              // No follower was behind this when the leader last looked.
  std::array<uint64_t, kMaxReplicas> rung_at;
  std::array<Exemption, kMaxExemptions> exemptions;
  FileSet mapped_files;
  FileSet copied_files;    // The replicas map copies of these.
  FileSet stand_in_pipes;  // These hold bytes that stand for others in each replica.
  std::array<RowCounts, kMaxRows> counts;
  std::array<CallNote, kMaxTasks> notes;  // On each task's latest call.

  std::array<FollowerState, kMaxReplicas> follower;  // By replica; the leader's is unused.
};
inline constexpr uint64_t kDomainStateBytes = align_up(sizeof(DomainState), kPageBytes);

constexpr size_t exemption_index(uint16_t row, uint64_t site) {
  return (site ^ site >> 6U ^ row) % kMaxExemptions;
}

// The replication buffer. Positions only grow, and no record wraps round its end.
struct Ring {
  std::byte* bytes = nullptr;
  uint64_t capacity = 0;

  [[nodiscard]] RecordHeader* header_at(uint64_t position) const {
    return reinterpret_cast<RecordHeader*>(bytes + (position & (capacity - kRecordAlignment)));
  }
  [[nodiscard]] std::byte* payload_at(uint64_t position) const {
    return reinterpret_cast<std::byte*>(header_at(position) + 1);
  }
  // The largest payload that a fragment at this position may have.
  [[nodiscard]] uint64_t room_at(uint64_t position) const {
    const uint64_t to_end = bytes + capacity - payload_at(position);
    return to_end < capacity / 4 ? to_end : capacity / 4;
  }
};

constexpr uint64_t record_bytes(uint64_t payload) {
  return sizeof(RecordHeader) + align_up(payload, kRecordAlignment);
}

// Time for records, slices and windows comes from the timestamp counter, which costs no call.
struct TickRate {
  uint64_t per_ms = 1;
  uint64_t inverse = 0;  // 2^64 / per_ms

  [[nodiscard]] uint32_t to_ms(uint64_t ticks) const {
    return static_cast<__uint128_t>(ticks) * inverse >> 64U;
  }
};

}  // namespace tandem::broker
