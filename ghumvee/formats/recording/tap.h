// The recorder's end of one domain's stream. It has no vote, and all that it reads is hostile.
#pragma once

#include "broker/domain_state.h"
#include "ghumvee/formats/recording/encoder.h"

namespace tandem::recording {

class Tap {
 public:
  // Maps the domain's memory once more, since it must outlive the domain. From now on the leader
  // overwrites no record before it has been copied, until this is destroyed.
  Tap(uint32_t domain, broker::DomainState& state, uint64_t ring_bytes, bool can_be_voided);
  ~Tap();
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;

  [[nodiscard]] uint32_t domain() const { return domain_; }
  [[nodiscard]] uint64_t head() const { return state_->head.load(); }
  // No record before this can be voided any more.
  [[nodiscard]] uint64_t settled() const;
  // Returns the share of the ring that it has copied. Throws Error if the stream is malformed.
  double copy_to(uint64_t position, Encoder& encoder);
  // Throws Error if it has copied some of these records already.
  void leave_out(uint64_t from, uint64_t to, Encoder& encoder);

 private:
  uint32_t domain_;
  bool can_be_voided_;
  broker::DomainState* state_;
  broker::Ring ring_;
  uint64_t cursor_ = 0;
};

}  // namespace tandem::recording
