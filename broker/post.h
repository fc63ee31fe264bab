// The post: the memory that a process's replicas share with its courier.
//
// Each replica can write only its own outboxes and the bells. The ledger is written only by the
// courier and by ghumvee.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "broker/domain_state.h"
#include "broker/hidden_layout.h"
#include "broker/parcel.h"

namespace tandem::broker {

// Tasks that take turns share channel 0. A parallel task has the channel of its id, if there is
// one.
inline constexpr uint32_t kMaxChannels = 64;
// Nothing is promised on a descriptor from here on.
inline constexpr uint32_t kMarkedFds = 1U << 18U;

// What the courier has met on a descriptor while it kept promises. The counts go round.
struct alignas(4) Mark {
  uint8_t setbacks;  // The socket has not taken all that was promised.
  uint8_t errors;    // The kernel has handed over an error, which it does only once.
  uint16_t error;    // The latest of those.
};

// Zeroed memory is a valid ledger of a courier that is not there.
struct Ledger {
  struct Channel {
    alignas(kCacheLine) std::atomic<uint64_t> delivered;  // All parcels before this position.
    std::atomic<uint32_t> progress;                       // A futex for the leader.
  };

  // ghumvee writes these.
  std::atomic<uint32_t> voters;  // One bit for each replica whose outbox must agree.
  std::atomic<bool> is_open;     // A courier runs, and may start on another parcel.
  bool has_size_limit;           // The courier's RLIMIT_FSIZE is finite.
  uint32_t descriptor_limit;
  std::atomic<bool> has_backlogs;
  std::array<std::atomic<uint64_t>, 1024> backlogged;  // One bit for each socket's `file_hash`.

  alignas(
      kCacheLine) std::atomic<bool> is_busy;  // The courier has compared a parcel and acts on it.
  std::array<Channel, kMaxChannels> channels;
  std::array<int64_t, kMaxTasks> answers;  // To each task's latest parcel.
  std::array<std::atomic<Mark>, kMarkedFds> marks;
};

// Whoever abuses these can only make the courier or the leader sleep too long.
struct Bells {
  struct Channel {
    alignas(kCacheLine) std::atomic<uint64_t> awaited;  // The leader waits for this position, or 0.
    std::atomic<bool> is_leader_asleep;
  };

  std::atomic<Rest> courier;  // A futex. Whoever wakes the courier sets it to Working.
  std::array<Channel, kMaxChannels> channels;
  std::atomic<HandOver> handed_over;
  std::atomic<uint64_t> comes_after;  // No parcel leaves before the hand-over with this number.
};

// A ring of parcels. Positions only grow, and a parcel has the same one in every replica. One that
// starts near the end of the ring hangs over it, so none is ever in two parts.
struct Outbox {
  static constexpr uint64_t kCapacity = 512 * kKiB;
  static constexpr uint64_t kBytes = align_up(kCapacity + kMostParcelBytes, kPageBytes);

  [[nodiscard]] std::byte* at(uint64_t position) const {
    return ring + (position & (kCapacity - kParcelAlignment));
  }

  std::atomic<uint64_t>& head;
  uint64_t& known_delivered;  // A look at the ledger itself is a miss in the cache.
  std::byte* ring;
};

class Post {
 public:
  static constexpr Span kBells{0, align_up(sizeof(Bells), kPageBytes)};
  static constexpr Span kLedger{kBells.end(), align_up(sizeof(Ledger), kPageBytes)};

  Post(std::byte* base, uint32_t channels) : base_(base), channels_(channels) {}

  // A page of heads, and then the rings.
  static constexpr Span outboxes_of(uint32_t replica, uint32_t channels) {
    const uint64_t bytes = kPageBytes + channels * Outbox::kBytes;
    return {kLedger.end() + replica * bytes, bytes};
  }
  static constexpr uint64_t bytes_for(uint32_t replicas, uint32_t channels) {
    return outboxes_of(replicas, channels).start;
  }

  [[nodiscard]] uint32_t channels() const { return channels_; }
  [[nodiscard]] Bells& bells() const { return *reinterpret_cast<Bells*>(base_ + kBells.start); }
  [[nodiscard]] Ledger& ledger() const { return *reinterpret_cast<Ledger*>(base_ + kLedger.start); }
  [[nodiscard]] uint64_t delivered(uint32_t channel) const {
    return ledger().channels[channel].delivered.load();
  }
  [[nodiscard]] Outbox outbox(uint32_t replica, uint32_t channel) const {
    std::byte* start = base_ + outboxes_of(replica, channels_).start;
    std::byte* line = start + channel * kCacheLine;
    return {*reinterpret_cast<std::atomic<uint64_t>*>(line), reinterpret_cast<uint64_t*>(line)[1],
            start + kPageBytes + channel * Outbox::kBytes};
  }

  // A replica that wrote past its room would turn the bytes of one parcel into the label of
  // another.
  [[nodiscard]] bool has_room(uint32_t replica, uint32_t channel, const Parcel& parcel) const {
    const Outbox box = outbox(replica, channel);
    const uint64_t end = box.head.load(std::memory_order_relaxed) + parcel.label.stride();
    if (end - box.known_delivered > Outbox::kCapacity) box.known_delivered = delivered(channel);
    return end - box.known_delivered <= Outbox::kCapacity;
  }
  void put(uint32_t replica, uint32_t channel, const Parcel& parcel) const {
    const Outbox box = outbox(replica, channel);
    const uint64_t head = box.head.load(std::memory_order_relaxed);
    parcel.write_to(box.at(head));
    box.head.store(head + parcel.label.stride(), std::memory_order_release);
    // The courier's core holds this line from the last time round.
    asm("prefetchw %0" : : "m"(*box.at(head + parcel.label.stride() + 2 * kCacheLine)));
  }

 private:
  static_assert(kMaxChannels * kCacheLine <= kPageBytes);

  std::byte* base_;
  uint32_t channels_;
};

static_assert(hidden::kPost + Post::bytes_for(kMaxReplicas, kMaxChannels) <= hidden::kSpills.start);

}  // namespace tandem::broker
