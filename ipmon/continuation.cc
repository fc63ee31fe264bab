#include "ipmon/continuation.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "broker/results.h"

namespace tandem::ipmon {
namespace {

bool sends_first_input(const broker::Capture& call) {
  const uint32_t number = call.row->number;
  return (number == SYS_write || number == SYS_writev || number == SYS_sendto ||
          number == SYS_sendmsg) &&
         call.inputs.size() != 0 && call.inputs[0].arg == 1 && !call.inputs[0].faulted;
}

void skip_sent_bytes(broker::Capture& call, uint64_t sent) {
  broker::Input& input = call.inputs[0];
  input.data += sent;
  input.size -= sent;
  const iovec rest{const_cast<std::byte*>(input.data), input.size};
  if (call.row->number == SYS_writev) {
    *reinterpret_cast<iovec*>(call.staged[1]) = rest;
  } else if (call.row->number == SYS_sendmsg) {
    auto* message = reinterpret_cast<msghdr*>(call.staged[1]);
    *message->msg_iov = rest;
    message->msg_controllen = 0;  // It has left with the first byte.
  } else {
    call.staged[1] += sent;
    call.staged[2] = call.compared[2] = input.size;
  }
}

bool waits_for_all(const broker::Capture& call) {
  return call.row->number == SYS_recvfrom && call.compared[1] == broker::kGoodPointer &&
         (call.compared[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
}

void shorten_timeout(broker::Capture& call, int64_t took_ms) {
  const uint32_t number = call.row->number;
  if (number == SYS_epoll_wait || number == SYS_epoll_pwait) {
    const auto timeout_ms = static_cast<int64_t>(call.staged[3]);
    if (timeout_ms > 0)
      call.staged[3] = call.compared[3] = std::max<int64_t>(timeout_ms - took_ms, 0);
    return;
  }
  const size_t position = number == SYS_rt_sigtimedwait                            ? 2
                          : number == SYS_semtimedop || number == SYS_epoll_pwait2 ? 3
                                                                                   : 0;
  if (position == 0 || call.compared[position] != broker::kGoodPointer) return;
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
