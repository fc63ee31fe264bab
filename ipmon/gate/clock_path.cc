#include "ipmon/gate/clock_path.h"

#include <ctime>

#include "broker/results.h"
#include "ipmon/base/local_memory.h"
#include "ipmon/lead/stack_note.h"
#include "ipmon/stream/stream_reader.h"
#include "ipmon/stream/stream_writer.h"
#include "ipmon/stream/turn.h"

namespace tandem::ipmon {
namespace {

using broker::RecordHeader;
using broker::Route;

// As `capture_call` would have it.
struct ClockCall {
  uint64_t function = 0;
  std::array<uint64_t, 2> compared{};
  uint64_t output = 0;  // Where the program wants a timespec or a timeval, if it does.

  [[nodiscard]] std::span<const std::byte> arguments() const {
    return std::as_bytes(std::span(compared.data(), output == 0 ? 1 : 2));
  }
};

// The payload of the Result record of a call with such an output.
struct Answer {
  uint64_t filled = sizeof time;
  timespec time{};
};

// Without a function unless the call has its usual form.
ClockCall capture_clock_call(const Context& context, const Row& row) {
  using broker::kGoodPointer;
  const uint64_t first = context.task.frame.rdi;
  const uint64_t second = context.task.frame.rsi;
  if (row.act == Act::ReadClock && vdso_reads(first) && second != 0)
    return {context.process.clock_gettime, {first, kGoodPointer}, second};
  if (row.act == Act::ReadTimeOfDay && first != 0 && second == 0)
    return {context.process.gettimeofday, {kGoodPointer, broker::kNullPointer}, first};
  if (row.act == Act::ReadSeconds && first == 0) return {context.process.time};
  return {};
}

bool deliver(const Context& context, const ClockCall& call, const timespec& time) {
  return call.output == 0 ||
         LocalMemory(context.process.window).write(call.output, &time, sizeof time) == sizeof time;
}

bool lead(const Context& context, const Row& row, const ClockCall& call) {
  const uint64_t now = ticks();
  if (context.signal_held() || Turn(context).slice_is_over(now)) return false;
  RecordHeader header;
  header.time_ms = context.process.ticks.to_ms(now);
  header.row = broker::index_of(row);
  header.route = Route::Relaxed;
  header.value = static_cast<int64_t>(context.process.window.to_portable(context.task.frame.rip));
  StreamWriter writer(context);
  writer.bound_lead(header.time_ms);

  Answer answer;
  const uint64_t time = broker::address_of(&answer.time);
  const auto function = reinterpret_cast<int64_t (*)(uint64_t, uint64_t)>(call.function);
  const int64_t result = row.act == Act::ReadClock ? function(call.compared[0], time)
                                                   : function(call.output == 0 ? 0 : time, 0);
  if ((call.output != 0 && static_cast<int32_t>(result) != 0) ||
      !deliver(context, call, answer.time))
    return false;

  if (context.domain.followers.load(std::memory_order_relaxed) != 0)
    note_stack(context, header.time_ms);
  const int64_t seconds = call.output == 0 ? result : 0;
  if (!writer.try_append_call(header, call.arguments(), seconds,
                              std::as_bytes(std::span(&answer, call.output == 0 ? 0 : 1))))
    return false;
  auto& counts = context.domain.counts[header.row];
  ++counts.calls[static_cast<size_t>(Route::Relaxed)];
  if (context.process.times_calls)
    counts.ticks[static_cast<size_t>(Route::Relaxed)] += ticks() - now;
  context.task.frame.rax = seconds;
  return true;
}

bool follow(const Context& context, const Row& row, const ClockCall& call) {
  StreamReader reader(context);
  Answer answer;
  const std::optional<int64_t> result = reader.peek_relaxed_call(
      broker::index_of(row), call.arguments(),
      std::as_writable_bytes(std::span(&answer, call.output == 0 ? 0 : 1)));
  if (!result || broker::is_error(*result) || answer.filled != sizeof answer.time ||
      !deliver(context, call, answer.time))
    return false;
  reader.pass_peeked_call();
  context.task.leader_is_near = false;
  context.task.frame.rax = *result;
  return true;
}

}  // namespace

[[gnu::noinline]] bool try_clock_path(broker::TaskState& task, const Row& row) {
  const Context context(task);
  const ClockCall call = capture_clock_call(context, row);
  const size_t index = broker::index_of(row);
  if (call.function == 0 || context.process.routes[index].route(0) != Route::Relaxed ||
      context.process.filtered.has(index))
    return false;
  return context.process.leads ? lead(context, row, call) : follow(context, row, call);
}

}  // namespace tandem::ipmon
