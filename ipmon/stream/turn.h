// The leader's side of the turn: only its holder runs the program or appends to the stream.
#pragma once

#include "ipmon/base/context.h"

namespace tandem::ipmon {

class Turn {
 public:
  explicit Turn(const Context& context) : context_(context), word_(context.domain.turn) {}

  // Keeps the turn through a call, unless the call drags on while another task waits.
  void lend() { word_.fetch_or(broker::turn::kInKernel); }
  // With `offer`, a waiting task gets it even if this one comes straight back.
  void release(bool offer);
  // After `lend` or `release`, or if ghumvee has released it, or for the first time.
  void take() {
    if ((word_.load() & ~broker::turn::kContended) != context_.task.id) take_again();
  }

  [[nodiscard]] bool is_wanted() const;
  [[nodiscard]] bool slice_is_over(uint64_t now) const;

 private:
  void take_again();
  void wait_for_it();

  const Context& context_;
  std::atomic<uint32_t>& word_;
};

}  // namespace tandem::ipmon
