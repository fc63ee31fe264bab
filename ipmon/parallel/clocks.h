// Taking and releasing the clocks of broker/clock_table.h, in the leader and in its followers.
#pragma once

#include "ipmon/base/context.h"

namespace tandem::ipmon {

using broker::ClockId;

class Clocks {
 public:
  explicit Clocks(const Context& context) : context_(context), table_(context.clock_table()) {}

  // Returns the clock to release. In a follower that is the one that the leader took at this step,
  // or none if the leader had no such step.
  ClockId take(ClockId id, uint32_t tag);
  void release(ClockId id);
  void release_if_held(ClockId id);

  [[nodiscard]] bool holds(ClockId id) const;

  // For a follower: takes the clock of the Order record at the cursor, and releases it unless it is
  // one that tasks keep.
  void pass();

  // For the leader: takes a personal clock, unless its holder is busy computing. With
  // `awaits_section`, it waits much longer for a busy holder that holds a mutex.
  void draw_unless_hogged(ClockId id, bool awaits_section = false);
  [[nodiscard]] bool is_wanted(ClockId id) const;

 private:
  template <typename GivesUp>
  bool lock(ClockId id, long patience_ns, GivesUp gives_up);
  void draw(ClockId id, uint32_t tag);
  [[nodiscard]] int64_t cpu_time_ns(uint16_t task) const;
  ClockId redeem();
  void await_time(ClockId id, uint32_t time, uint16_t predecessor);

  const Context& context_;
  broker::ClockTable& table_;
};

// Holds a clock for a scope. Without parallel tasks, or for clocks::kNone, it does nothing.
class ClockHold {
 public:
  ClockHold(const Context& context, ClockId id) : context_(context) {
    if (context.task.is_parallel && id != broker::clocks::kNone)
      held_ = Clocks(context).take(id, id);
  }
  ~ClockHold() {
    if (held_ != broker::clocks::kNone) Clocks(context_).release(held_);
  }
  ClockHold(const ClockHold&) = delete;
  ClockHold& operator=(const ClockHold&) = delete;

 private:
  const Context& context_;
  ClockId held_ = broker::clocks::kNone;
};

}  // namespace tandem::ipmon
