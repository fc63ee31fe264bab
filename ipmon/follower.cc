#include "ipmon/follower.h"

#include <tuple>

#include "broker/results.h"
#include "ipmon/routing.h"
#include "ipmon/stream_reader.h"

namespace tandem::ipmon {
namespace {

using broker::Capture;
using broker::RecordHeader;
using broker::RecordType;
using broker::Route;

Route check_call(const Context& context, StreamReader& reader, const Capture& call) {
  const RecordHeader& enter = reader.begin(RecordType::Enter, context.task.leader_is_near);
  if (enter.row != broker::index_of(*call.row) || !is_permitted(context, enter)) reader.mismatch();
  const Route route = enter.route;
  call.serialise([&reader](const void* data, size_t size) { reader.expect(data, size); });
  reader.finish();
  return route;
}

Outcome outcome_of(const RecordHeader& result) {
  return {result.value, (result.flags & broker::kSignalFollows) != 0};
}

// ghumvee brings the results of a lockstep call, so the record only has to agree with them.
Outcome join_lockstep(const Context& context, StreamReader& reader, Capture& call) {
  reader.step_aside();
  const int64_t result = context.lockstep_call(call.staged);
  const Outcome leaders = outcome_of(reader.begin(RecordType::Result, true));
  if (leaders.result != broker::portable_result(*call.row, result, context.process.window))
    reader.mismatch();
  reader.skip_payload();
  reader.finish();
  broker::settle_outputs(call, result);
  return {result, leaders.signal_follows};
}

Outcome take_result(const Context& context, StreamReader& reader, Capture& call, bool soon) {
  const Outcome outcome = outcome_of(reader.begin(RecordType::Result, soon));
  for (broker::Output& output : call.outputs) {
    reader.take(&output.filled, sizeof output.filled);
    if (output.filled > output.capacity) reader.mismatch();
    reader.take(output.data, output.filled);
  }
  if (call.row->runs == broker::Runs::Everywhere && outcome.result != broker::kRestartAlways) {
    if (call.names_monitor) reader.mismatch();
    std::ignore = context.insist(*call.row, call.staged);
  }
  reader.finish();
  return outcome;
}

}  // namespace

void start_following(const Context& context) {
  StreamReader reader(context);
  reader.begin(RecordType::Start, true);
  reader.finish();
}

Outcome follow(const Context& context, Capture& call) {
  StreamReader reader(context);
  const Route route = check_call(context, reader, call);
  context.task.leader_is_near = route >= Route::Confirm;
  return route >= Route::Lockstep ? join_lockstep(context, reader, call)
                                  : take_result(context, reader, call, route == Route::Confirm);
}

}  // namespace tandem::ipmon
