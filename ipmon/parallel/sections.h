// Code that locks one node of a tree while it holds another often writes to the other a moment too
// early, as GNU sort does. So once two mutexes that lie close together have been nested, those near
// them are *tangled*, and their critical sections take turns on one clock.
#pragma once

#include <span>

#include "ipmon/base/context.h"

namespace tandem::ipmon {

class Sections {
 public:
  explicit Sections(const Context& context) : context_(context), state_(context.task.agent) {}

  // Before the attempt to lock it. `leave` follows the unlock, or an attempt that has failed.
  void enter(uint64_t mutex);
  void leave(uint64_t mutex);

  // For the leader: whether the task is in a section that must take turns.
  [[nodiscard]] bool is_in_tangled() const;
  // Publishes the tangle that this task has found, and needs the clock of sections. True if there
  // was one: other tasks may then still be running in its critical sections.
  bool tell_of_tangle();

 private:
  [[nodiscard]] bool is_tangled(uint64_t mutex) const;
  [[nodiscard]] std::span<uint64_t> held() const {
    return std::span(state_.mutexes).first(state_.mutex_count);
  }
  void tell_count() const;

  const Context& context_;
  broker::AgentState& state_;
};

}  // namespace tandem::ipmon
