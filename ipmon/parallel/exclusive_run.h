// Many servers have one thread copy the time to a variable that the others read without a lock. So
// the code that follows the reading of a new second runs exclusively, and the others see its effect
// at the same point in all replicas.
//
// For that, each task holds a clock of its own while it runs the program, and an exclusive task
// takes them all. Nobody waits for a task that is computing, so this never costs more than a
// moment. The clock of ipmon/parallel/sections.h is taken and given up at the same points.
#pragma once

#include "broker/capture.h"
#include "ipmon/parallel/clocks.h"

namespace tandem::ipmon {

class ExclusiveRun {
 public:
  explicit ExclusiveRun(const Context& context) : context_(context), state_(context.task.agent) {}

  // Before a call.
  void leave_program();
  // In the leader, before the call's Result record. Followers take what they find in the stream.
  void return_to_program(const broker::Capture& call, int64_t result);
  // Before a region that is in no other.
  void make_way();
  void end();

 private:
  [[nodiscard]] bool lacks_section_clock() const;
  void draw_clocks(bool is_exclusive);
  bool shows_new_second(const broker::Capture& call, int64_t result);
  [[nodiscard]] ClockId own_clock() const { return broker::clocks::kPersonal + context_.task.id; }

  const Context& context_;
  broker::AgentState& state_;
  Clocks clocks_{context_};
};

}  // namespace tandem::ipmon
