#include "ipmon/gate/modes.h"

#include "broker/capture.h"
#include "broker/results.h"
#include "ipmon/base/context.h"
#include "ipmon/base/entry.h"
#include "ipmon/lead/routing.h"
#include "ipmon/parallel/call_order.h"
#include "ipmon/parallel/regions.h"

namespace tandem::ipmon {
namespace {

// Counts the call, and says what to do wrong if it is the chosen one.
broker::Fault due_fault(const Context& context) {
  broker::Injection& injection = context.process.injection;
  const bool is_counted = injection.count != 0 && injection.replica == context.process.replica &&
                          injection.number == context.task.number;
  if (!is_counted || --injection.count != 0) return broker::Fault::None;
  const bool has_nothing_to_flip =
      broker::find_row(injection.number, context.task.frame.arguments()).arg_count == 0;
  return injection.fault == broker::Fault::Flip && has_nothing_to_flip ? broker::Fault::ExtraCall
                                                                       : injection.fault;
}

// Makes the program crash or spin when IP-MON returns to it.
void derail(const Context& context, broker::Fault fault) {
  context.task.frame.rip =
      fault == broker::Fault::Hang ? reinterpret_cast<uint64_t>(&ipmon_spin) : 0;
}

}  // namespace

using broker::Fault;

uint32_t standing_modes(const Context& context) {
  const bool has_any = context.task.has_lane || context.process.unlikeness.consults ||
                       context.process.injection.fault != Fault::None;
  return has_any ? broker::kStandingModes : 0;
}

bool ActiveModes::take_over(const Row& asked) {
  OrderedRegions regions(context_);
  if (asked.act == Act::Order && regions.step()) return true;
  if (asked.act == Act::Spin && context_.task.is_parallel && !regions.is_in_one() &&
      !Clocks(context_).holds(broker::clocks::kSections)) {
    // How long a parallel task spins may differ between the replicas.
    context_.task.frame.rax = context_.own_call(SYS_sched_yield, {});
    return true;
  }
  fault_ = due_fault(context_);
  const bool derails = fault_ == Fault::Crash || fault_ == Fault::Hang;
  if (derails) derail(context_, fault_);
  return derails;
}

const Row& ActiveModes::before_call(const Row& asked) {
  const bool is_extra = fault_ == Fault::ExtraCall;
  context_.task.number = is_extra ? SYS_getppid : static_cast<uint32_t>(context_.task.frame.rax);
  const Row& row = is_extra ? broker::find_row(SYS_getppid, {}) : asked;
  if (context_.task.replays_order) OrderedRegions(context_).before_call(row);
  return row;
}

ClockHold ActiveModes::after_capture(broker::Capture& call) {
  context_.task.is_flipped = fault_ == Fault::Flip;
  if (context_.task.is_flipped) broker::flip_first_byte(call);
  return {context_, context_.task.is_parallel ? clock_during(call) : broker::clocks::kNone};
}

ClockHold ActiveModes::after_result(const broker::Capture& call) {
  return {context_, context_.task.is_parallel ? clock_after(call) : broker::clocks::kNone};
}

Outcome ActiveModes::lead_or_follow(broker::Capture& call) {
  if (context_.process.unlikeness.consults) return run_among_unlike(context_, call);
  return context_.process.leads ? lead(context_, call) : follow(context_, call);
}

bool ActiveModes::after_call(const Row& row, const Outcome& outcome) {
  if (!broker::is_restart(outcome.result) && can_be_confirmed(row))
    context_.task.modes &= ~broker::kConfirmsNext;
  if (fault_ != Fault::ExtraCall) return false;
  fault_ = Fault::None;
  return true;
}

void ActiveModes::before_return(const Outcome& outcome) {
  if (context_.task.replays_order) OrderedRegions(context_).after_call(outcome.signal_follows);
}

}  // namespace tandem::ipmon
