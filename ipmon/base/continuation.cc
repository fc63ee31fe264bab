#include "ipmon/base/continuation.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "broker/questions.h"
#include "broker/results.h"

namespace tandem::ipmon {
namespace {

using broker::Kind;

bool sends_first_input(const broker::Capture& call) {
  return streams_its_bytes(*call.row) && call.inputs.size() != 0 && call.inputs[0].arg == 1 &&
         !call.inputs[0].faulted;
}

void skip_sent_bytes(broker::Capture& call, uint64_t sent) {
  broker::Input& input = call.inputs[0];
  input.data += sent;
  input.size -= sent;
  const iovec rest{const_cast<std::byte*>(input.data), input.size};
  if (call.row->args[1].kind == Kind::InVector) {
    *reinterpret_cast<iovec*>(call.staged[1]) = rest;
  } else if (call.row->args[1].kind == Kind::InMessage) {
    auto* message = reinterpret_cast<msghdr*>(call.staged[1]);
    *message->msg_iov = rest;
    // The control data has left with the first part, and must not be sent again.
    message->msg_controllen = 0;
  } else {
    call.staged[1] += sent;
    call.staged[2] = call.compared[2] = input.size;
  }
}

bool waits_for_all(const broker::Capture& call) {
  return receives_into_buffer(*call.row) && call.compared[1] == broker::kGoodPointer &&
         (call.row->word(Role::MessageFlags, call.compared) & (MSG_WAITALL | MSG_PEEK)) ==
             MSG_WAITALL;
}

void shorten_timeout(broker::Capture& call, int64_t took_ms) {
  const size_t position = call.row->position_of(Role::Timeout);
  if (position == broker::kNoArg) return;
  if (call.row->args[position].kind == Kind::Int) {
    const auto timeout_ms = static_cast<int64_t>(call.staged[position]);
    if (timeout_ms > 0)
      call.staged[position] = call.compared[position] = std::max<int64_t>(timeout_ms - took_ms, 0);
    return;
  }
  if (call.compared[position] != broker::kGoodPointer) return;
  timespec& timeout = *reinterpret_cast<timespec*>(call.staged[position]);
  const int64_t nanoseconds = timeout.tv_nsec - took_ms % 1000 * 1'000'000;
  timeout.tv_sec -= took_ms / 1000 + (nanoseconds < 0 ? 1 : 0);
  timeout.tv_nsec = nanoseconds < 0 ? nanoseconds + 1'000'000'000 : nanoseconds;
  if (timeout.tv_sec < 0) timeout = {};
}

}  // namespace

bool was_cut_short(const broker::Capture& call, int64_t result) {
  if (result == -EINTR) return call.row->blocks != broker::Blocks::Never;
  if (waits_for_all(call))
    return result > 0 && static_cast<uint64_t>(result) < call.outputs[0].capacity;
  return result > 0 && sends_first_input(call) && result < call.inputs[0].size;
}

int64_t leave_remainder(broker::Capture& call, const Outcome& outcome,
                        broker::ProgramMemory& memory) {
  if (!was_cut_short(call, outcome.result)) return 0;
  if (outcome.result < 0) {
    shorten_timeout(call, outcome.took_ms);
    return 0;
  }
  if (waits_for_all(call)) {
    broker::deliver_outputs(call, memory);
    broker::Output& output = call.outputs[0];
    output.address += outcome.result;
    call.staged[2] = call.compared[2] = output.capacity -= outcome.result;
  } else {
    skip_sent_bytes(call, outcome.result);
  }
  return outcome.result;
}

}  // namespace tandem::ipmon
