// The leader's end of the stream. Only the holder of the turn may use it.
#pragma once

#include "ipmon/base/context.h"

namespace tandem::ipmon {

class StreamWriter {
 public:
  explicit StreamWriter(const Context& context) : context_(context), domain_(context.domain) {}

  // A record is `begin`, `put` until the payload is complete, and `finish`.
  void begin(const broker::RecordHeader& header, uint64_t payload_bytes);
  void put(const void* data, uint64_t size);
  void finish();

  // Waits while the slowest follower is too many records or milliseconds behind.
  void bound_lead(uint32_t now_ms);
  // Whether every follower has checked all records before `position`.
  bool have_followers_reached(uint64_t position) {
    return domain_.tail >= position || find_tail() >= position;
  }
  // Waits until they have.
  void await_followers(uint64_t position);
  // Ends the followers' naps, because something waits for them.
  void urge_followers() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    ring_followers(broker::Rest::Napping);
  }

  [[nodiscard]] uint64_t head() const { return domain_.head.load(std::memory_order_relaxed); }

 private:
  [[nodiscard]] broker::Bits followers() const {
    return {domain_.followers % (1U << broker::kMaxReplicas)};
  }
  void open_fragment();
  void await_recorder(uint64_t end);
  void ring_followers(broker::Rest at_least);
  uint64_t find_tail();
  [[nodiscard]] bool leads_by(uint32_t now_ms, uint32_t halvings) const;

  const Context& context_;
  broker::DomainState& domain_;
  broker::RecordHeader header_;
  uint64_t unopened_ = 0;  // Payload that belongs to later fragments.
  uint64_t room_ = 0;
  std::byte* next_ = nullptr;
};

}  // namespace tandem::ipmon
