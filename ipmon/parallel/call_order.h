// The calls of parallel tasks whose order matters. All others are replayed in any order.
#pragma once

#include "broker/capture.h"
#include "ipmon/parallel/clocks.h"

namespace tandem::ipmon {

// The clock that a task holds through the call, if any.
ClockId clock_during(const broker::Capture& call);
// The clock that it holds while it turns the call's results into its own, if any.
ClockId clock_after(const broker::Capture& call);

// The leader's part in a call.
class CallOrder {
 public:
  CallOrder(const Context& context, const broker::Capture& call)
      : context_(context), call_(call), row_(*call.row) {}

  void before_enter();
  void before_execution(broker::Route route);
  void after_execution(int64_t result);

 private:
  void await_all_lanes() const;
  [[nodiscard]] bool ends_other_tasks() const;

  const Context& context_;
  const broker::Capture& call_;
  const Row& row_;
};

// A follower's part, between the call's two records.
void pass_tickets_of_call(const Context& context);

}  // namespace tandem::ipmon
