// What parallel threads, variants, `--inject` and tandem_confirm_next add to a call. The call's
// path is compiled once with each of these two classes, so a task that has none of them skips them
// all.
#pragma once

#include <variant>

#include "ipmon/follow/follower.h"
#include "ipmon/lead/leader.h"
#include "ipmon/parallel/clocks.h"

namespace tandem::ipmon {

// The value of TaskState::modes with which a task starts.
uint32_t standing_modes(const Context& context);

class ActiveModes {
 public:
  explicit ActiveModes(const Context& context) : context_(context) {}

  // True if the call is a mode's own business, and is done.
  bool take_over(const Row& asked);
  // Gives the call to make, which is another if an extra one is injected.
  const Row& before_call(const Row& asked);
  // The task keeps the clocks of these two until the outputs have reached the program.
  ClockHold after_capture(broker::Capture& call);
  ClockHold after_result(const broker::Capture& call);
  Outcome lead_or_follow(broker::Capture& call);
  // True if the call that the program has asked for is still to be made.
  bool after_call(const Row& row, const Outcome& outcome);
  void before_return(const Outcome& outcome);

 private:
  const Context& context_;
  broker::Fault fault_ = broker::Fault::None;
};

class NoModes {
 public:
  explicit NoModes(const Context& context) : context_(context) {}

  static bool take_over(const Row& /*asked*/) { return false; }
  static const Row& before_call(const Row& asked) { return asked; }
  static std::monostate after_capture(broker::Capture& /*call*/) { return {}; }
  static std::monostate after_result(const broker::Capture& /*call*/) { return {}; }
  Outcome lead_or_follow(broker::Capture& call) {
    return context_.process.leads ? lead_without_modes(context_, call) : follow(context_, call);
  }
  static bool after_call(const Row& /*row*/, const Outcome& /*outcome*/) { return false; }
  static void before_return(const Outcome& /*outcome*/) {}

 private:
  const Context& context_;
};

}  // namespace tandem::ipmon
