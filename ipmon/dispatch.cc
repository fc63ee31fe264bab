// One call from entry to exit, as it goes in every replica.
#include "broker/call_table.h"
#include "broker/capture.h"
#include "broker/results.h"
#include "broker/scratch.h"
#include "ipmon/call_order.h"
#include "ipmon/continuation.h"
#include "ipmon/entry.h"
#include "ipmon/epoll_shadow.h"
#include "ipmon/follower.h"
#include "ipmon/leader.h"
#include "ipmon/local_memory.h"
#include "ipmon/regions.h"
#include "ipmon/rehearsal.h"
#include "ipmon/routing.h"
#include "ipmon/unlike.h"

namespace tandem::ipmon {
namespace {

namespace hidden = broker::hidden;
using broker::Request;
using broker::TaskState;

// A spill that is larger goes back after its call.
constexpr uint64_t kMaxKeptSpill = 16 * broker::kMiB;

std::span<std::byte> scratch_of(TaskState& task) {
  if (task.spill.size != 0)
    return {reinterpret_cast<std::byte*>(task.spill.start), task.spill.size};
  std::byte* slot = reinterpret_cast<std::byte*>(&task) - hidden::kSlotTask;
  return {slot + hidden::kSlotScratch.start, hidden::kSlotScratch.size};
}

Outcome run_to_the_end(const Context& context, broker::Capture& call, LocalMemory& memory) {
  for (int64_t moved = 0;;) {
    Outcome outcome = context.process.unlikeness.consults ? run_among_unlike(context, call)
                      : context.process.leads             ? lead(context, call)
                                                          : follow(context, call);
    if (outcome.continues) {
      moved += leave_remainder(call, outcome, memory);
      continue;
    }
    if (moved != 0) outcome.result = moved + (outcome.result > 0 ? outcome.result : 0);
    return outcome;
  }
}

// No kernel fills the output of this call: it is what the leader's buffer holds.
void stage_replicated_bytes(broker::Capture& call, LocalMemory& memory) {
  for (const broker::Output& output : call.outputs)
    memory.read(output.address, output.data, output.capacity);
}

Outcome replicate(const Context& context, const Row& row, broker::Fault fault) {
  const broker::Window window = context.process.window;
  LocalMemory memory(window);
  broker::Capture call;
  while (const size_t needed = broker::capture_call(call, row, context.task.frame.arguments(),
                                                    memory, window, scratch_of(context.task))) {
    context.request(Request::Spill, needed);
  }

  if (fault == broker::Fault::Flip) flip_first_byte(call);
  if (row.act == Act::Replicate) stage_replicated_bytes(call, memory);
  const bool is_parallel = context.task.is_parallel;
  const ClockHold during(context, is_parallel ? clock_during(call) : broker::clocks::kNone);
  Outcome outcome = run_to_the_end(context, call, memory);

  broker::make_outputs_local(call, window);
  const ClockHold after(context, is_parallel ? clock_after(call) : broker::clocks::kNone);
  apply_epoll_shadow(context, call, outcome.result);
  if (!broker::deliver_outputs(call, memory)) outcome.result = -EFAULT;
  if (context.task.spill.size > kMaxKeptSpill) context.request(Request::Spill, 0);
  return outcome;
}

void handle_call(const Context& context) {
  TaskState& task = context.task;
  task.number = static_cast<uint32_t>(task.frame.rax);
  const Act act = broker::find_row(task.number, task.frame.arguments()).act;
  Regions regions(context);
  if (act == Act::Order && regions.step()) return;
  if (act == Act::Spin && task.is_parallel && !regions.is_in_one() &&
      !Clocks(context).holds(broker::clocks::kSections)) {
    // How long it spins is its own affair.
    task.frame.rax = context.own_call(SYS_sched_yield, {});
    return;
  }

  broker::Fault fault = due_fault(context);
  if (fault == broker::Fault::Crash || fault == broker::Fault::Hang) return derail(context, fault);

  Outcome outcome;
  for (bool is_done = false; !is_done;) {
    const bool is_extra = fault == broker::Fault::ExtraCall;
    task.number = is_extra ? SYS_getppid : static_cast<uint32_t>(task.frame.rax);
    const Row& row = broker::find_row(task.number, task.frame.arguments());
    if (task.replays_order) regions.before_call(row);
    outcome = replicate(context, row, fault);
    if (task.confirms_next && !broker::is_restart(outcome.result) && can_be_confirmed(row))
      task.confirms_next = false;
    is_done = !is_extra && (!broker::is_restart(outcome.result) || outcome.signal_follows);
    if (is_extra) fault = broker::Fault::None;
  }
  task.frame.rax = outcome.result;
  if (task.replays_order) regions.after_call(outcome.signal_follows);

  // A handler must find the program's registers and a closed key, so IP-MON is left first.
  if (outcome.signal_follows) {
    task.request = Request::Signal;
    task.request_value = outcome.result;
    task.resume_at = task.frame.rip;
    task.frame.rax = 0;
    task.frame.rip = reinterpret_cast<uint64_t>(&ipmon_stop);
  }
}

void start_task(const Context& context) {
  if (context.process.leads) {
    start_leading(context);
  } else {
    start_following(context);
  }
}

}  // namespace
}  // namespace tandem::ipmon

[[gnu::used]] void ipmon_handle_call(tandem::broker::TaskState* task) {
  tandem::ipmon::handle_call(tandem::ipmon::Context(*task));
}

[[gnu::used]] void ipmon_start_task(tandem::broker::TaskState* task) {
  tandem::ipmon::start_task(tandem::ipmon::Context(*task));
}
