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

class Follower {
 public:
  Follower(const Context& context, Capture& call) : context_(context), call_(call) {}

  Outcome run() {
    check_call();
    context_.task.leader_is_near = enter_.route >= Route::Confirm;
    return enter_.route >= Route::Lockstep ? join_lockstep() : take_result();
  }

 private:
  void check_call() {
    enter_ = reader_.begin(RecordType::Enter, context_.task.leader_is_near);
    if (enter_.row != broker::index_of(*call_.row) || !is_permitted(context_, enter_))
      reader_.mismatch();
    call_.serialise([this](const void* data, size_t size) { reader_.expect(data, size); });
    reader_.finish();
  }

  Outcome begin_result() {
    const RecordHeader& result = reader_.begin(RecordType::Result, context_.task.leader_is_near);
    return {result.value, (result.flags & broker::kSignalFollows) != 0,
            (result.flags & broker::kCallContinues) != 0, result.time_ms - enter_.time_ms};
  }

  // ghumvee brings the results of a lockstep call, so the record only has to agree with them.
  Outcome join_lockstep() {
    reader_.step_aside();
    const int64_t result = context_.lockstep_call(call_.staged);
    Outcome outcome = begin_result();
    if (outcome.result != broker::portable_result(*call_.row, result, context_.process.window))
      reader_.mismatch();
    reader_.skip_payload();
    reader_.finish();
    broker::settle_outputs(call_, outcome.result = result);
    return outcome;
  }

  Outcome take_result() {
    const Outcome outcome = begin_result();
    for (broker::Output& output : call_.outputs) {
      reader_.take(&output.filled, sizeof output.filled);
      if (output.filled > output.capacity) reader_.mismatch();
      reader_.take(output.data, output.filled);
    }
    if (call_.row->runs == broker::Runs::Everywhere && outcome.result != broker::kRestartAlways) {
      if (call_.names_monitor) reader_.mismatch();
      std::ignore = context_.insist(*call_.row, call_.staged);
    }
    reader_.finish();
    return outcome;
  }

  const Context& context_;
  Capture& call_;
  StreamReader reader_{context_};
  RecordHeader enter_;
};

}  // namespace

void start_following(const Context& context) {
  StreamReader reader(context);
  reader.begin(RecordType::Start, true);
  reader.finish();
}

Outcome follow(const Context& context, Capture& call) { return Follower(context, call).run(); }

}  // namespace tandem::ipmon
