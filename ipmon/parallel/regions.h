// Regions: the stretches of code in which a parallel task touches what it shares with others.
//
// Within a region, the clocks do what the turn does for serial threads. The task holds them while
// it runs, and gives them up at each call and for a region within. So no task waits for an outer
// clock while it holds one, and every race inside goes the same way in all replicas.
#pragma once

#include "ipmon/parallel/clocks.h"

namespace tandem::ipmon {

class OrderedRegions {
 public:
  explicit OrderedRegions(const Context& context) : context_(context), state_(context.task.agent) {}

  // For what rewritten code asks with broker::kOrder. False if a signal is due at this step, which
  // then has to be made as a call.
  bool step();

  // Round each call of the program.
  void before_call(const Row& row);
  void after_call(bool signal_follows);

  [[nodiscard]] bool is_in_one() const { return state_.depth != 0; }

 private:
  void begin(broker::Order order, uint64_t stack);
  void end(broker::Order order);
  bool is_signal_due();
  void drop_abandoned(uint64_t stack);
  [[nodiscard]] broker::RegionClocks clocks_for(broker::Order order) const;
  [[nodiscard]] ClockId clock_of_mutex(uint64_t mutex) const;
  [[nodiscard]] ClockId group_of(uint64_t address) const;
  void hold(const broker::RegionClocks& needed, uint32_t tag);
  void go_on_in_innermost(uint32_t tag);

  const Context& context_;
  broker::AgentState& state_;
};

}  // namespace tandem::ipmon
