#include "ipmon/continuation.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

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

}  // namespace

bool was_cut_short(const broker::Capture& call, int64_t result) {
  if (result == -EINTR) return call.row->blocks != broker::Blocks::Never;
  return result > 0 && sends_first_input(call) && result < call.inputs[0].size;
}

int64_t leave_remainder(broker::Capture& call, const Outcome& outcome) {
  if (!was_cut_short(call, outcome.result)) return 0;
  if (outcome.result > 0) {
    skip_sent_bytes(call, outcome.result);
    return outcome.result;
  }
  const auto timeout_ms = static_cast<int64_t>(call.staged[3]);
  if ((call.row->number == SYS_epoll_wait || call.row->number == SYS_epoll_pwait) &&
      timeout_ms > 0) {
    call.staged[3] = call.compared[3] = std::max<int64_t>(timeout_ms - outcome.took_ms, 0);
  }
  return 0;
}

}  // namespace tandem::ipmon
