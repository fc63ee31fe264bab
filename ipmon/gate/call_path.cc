// One call from the gate back to the program, as it goes in every replica.
#include <sys/select.h>

#include <algorithm>

#include "broker/call_table.h"
#include "broker/capture.h"
#include "broker/lock_word.h"
#include "broker/questions.h"
#include "broker/results.h"
#include "ipmon/base/continuation.h"
#include "ipmon/base/entry.h"
#include "ipmon/base/epoll_shadow.h"
#include "ipmon/base/local_memory.h"
#include "ipmon/gate/clock_path.h"
#include "ipmon/gate/lock_call.h"
#include "ipmon/gate/modes.h"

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

// Programs pass their limit on descriptors with a set of the usual size. ghumvee sees a call whose
// count was cut, and has it start over if the table has grown.
Arguments arguments_of(const TaskState& task, const Row& row) {
  Arguments arguments = task.frame.arguments();
  if (takes_fd_sets(row)) [[unlikely]] {
    const int32_t most = std::max<int32_t>(task.known_descriptors, FD_SETSIZE);
    arguments[0] = std::min(static_cast<int32_t>(arguments[0]), most);
  }
  return arguments;
}

template <typename Modes>
Outcome replicate(const Context& context, const Row& row, Modes& modes) {
  // Copy all that the arguments point to. The copy is what is compared, and what runs.
  const broker::Window window = context.process.window;
  LocalMemory memory(window);
  broker::Capture call;
  while (const size_t needed = broker::capture_call(call, row, arguments_of(context.task, row),
                                                    memory, window, scratch_of(context.task))) {
    context.request(Request::Spill, needed);
  }
  // No kernel fills the output of tandem_replicate: it is what the leader's buffer holds.
  if (row.act == Act::Replicate && call.outputs.size() != 0)
    memory.read(call.outputs[0].address, call.outputs[0].data, call.outputs[0].capacity);
  [[maybe_unused]] const auto held_during = modes.after_capture(call);
  prepare_epoll_shadow(context, call);

  // The leader publishes the call and makes it, and a follower checks it and takes the result. That
  // repeats for the rest of a call which ghumvee's tracing has cut short.
  Outcome outcome;
  int64_t moved = 0;
  while ((outcome = modes.lead_or_follow(call)).continues)
    moved += leave_remainder(call, outcome, memory);
  if (moved != 0) outcome.result = moved + (outcome.result > 0 ? outcome.result : 0);

  // Give the program its outputs, with this replica's own addresses in them.
  broker::make_outputs_local(call, window, memory);
  [[maybe_unused]] const auto held_after = modes.after_result(call);
  apply_epoll_shadow(context, call, outcome.result);
  outcome.result = broker::deliver_outputs(call, memory, outcome.result);
  if (context.task.spill.size > kMaxKeptSpill) context.request(Request::Spill, 0);
  return outcome;
}

template <typename Modes>
void handle_call(const Context& context, const Row& asked) {
  Modes modes(context);
  if (modes.take_over(asked)) return;

  // A call that has not run is made again, unless a signal's handler must come first.
  Outcome outcome;
  for (bool is_done = false; !is_done;) {
    const Row& row = modes.before_call(asked);
    outcome = replicate(context, row, modes);
    is_done = !modes.after_call(row, outcome) &&
              (!broker::is_restart(outcome.result) || outcome.signal_follows);
  }
  TaskState& task = context.task;
  task.frame.rax = outcome.result;
  modes.before_return(outcome);

  // A handler must find the program's registers and a closed key, so IP-MON is left first.
  if (outcome.signal_follows) {
    task.request = Request::Signal;
    task.request_value = outcome.result;
    task.resume_at = task.frame.rip;
    task.frame.rax = 0;
    task.frame.rip = reinterpret_cast<uint64_t>(&ipmon_stop);
  }
}

}  // namespace
}  // namespace tandem::ipmon

[[gnu::used]] void ipmon_handle_call(tandem::broker::TaskState* task) {
  using namespace tandem::ipmon;
  task->number = static_cast<uint32_t>(task->frame.rax);
  const Row& row = tandem::broker::find_row(task->number, task->frame.arguments());
  if (changes_lock_word(row)) [[unlikely]]
    return handle_lock_call(Context(*task), row, handle_call<ActiveModes>);
  // An annotation of tandem.h can switch a mode on.
  if (task->modes != 0 || row.act == Act::Order) [[unlikely]]
    return handle_call<ActiveModes>(Context(*task), row);
  if (row.is(tandem::broker::Trait::InVdso) && try_clock_path(*task, row)) return;
  handle_call<NoModes>(Context(*task), row);
}

[[gnu::used]] void ipmon_start_task(tandem::broker::TaskState* task) {
  using namespace tandem::ipmon;
  const Context context(*task);
  task->modes = standing_modes(context);
  task->stack_top = task->frame.rsp;
  if (context.process.stack_top == 0) context.process.stack_top = task->stack_top;
  context.process.leads ? start_leading(context) : start_following(context);
  // A child's descriptors are copies of its parent's.
  if (task->pid == task->tid) ++context.process.copying_calls;
}
