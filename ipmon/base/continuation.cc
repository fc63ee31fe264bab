#include "ipmon/base/continuation.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <utility>

#include "broker/questions.h"
#include "broker/results.h"
#include "broker/scratch.h"

namespace tandem::ipmon {
namespace {

using broker::Kind;

bool sends_first_input(const broker::Capture& call) {
  return streams_its_bytes(*call.row) && call.inputs.size() != 0 && call.inputs[0].arg == 1 &&
         !call.inputs[0].faulted;
}

bool fills_buffer(const broker::Capture& call) {
  const broker::Class call_class = call.row->call_class;
  return (call_class == broker::Class::Read || call_class == broker::Class::Random) &&
         counted_output(call) != nullptr &&
         (call.row->word(Role::MessageFlags, call.compared) & (MSG_PEEK | MSG_TRUNC)) == 0;
}

// A read of /dev/zero, /dev/full, /dev/random or /dev/urandom is short only after a signal.
bool is_endless(const struct stat& file) {
  const unsigned number = minor(file.st_rdev);
  return S_ISCHR(file.st_mode) && major(file.st_rdev) == 1 &&
         (number == 5 || (number >= 7 && number <= 9));
}

// MSG_WAITALL holds for streams only, and not past descriptors that have arrived.
bool waits_for_more(const Context& context, const broker::Capture& call) {
  if ((call.row->word(Role::MessageFlags, call.compared) & MSG_WAITALL) == 0 ||
      socket_option<int>(context, call.compared[0], SO_TYPE) != SOCK_STREAM)
    return false;
  if (call.row->args[1].kind != Kind::OutMessage) return true;
  const auto& message = *reinterpret_cast<const msghdr*>(call.staged[1]);
  return message.msg_controllen == 0 && (message.msg_flags & MSG_CTRUNC) == 0;
}

void take_off(broker::Capture& call, size_t position, uint64_t moved) {
  call.staged[position] -= moved;
  call.compared[position] -= moved;
}

void skip_staged_bytes(broker::Capture& call, size_t position, uint64_t moved) {
  const broker::Arg& arg = call.row->args[position];
  if (arg.kind == Kind::In || arg.kind == Kind::Out) {
    call.staged[position] += moved;
    return take_off(call, arg.count_arg, moved);
  }
  *call.merged = {static_cast<std::byte*>(call.merged->iov_base) + moved,
                  call.merged->iov_len - moved};
  // The control data has left with the first part, and must not be sent again.
  if (arg.kind == Kind::InMessage)
    reinterpret_cast<msghdr*>(call.staged[position])->msg_controllen = 0;
  if (std::exchange(call.segments, {}).empty()) return;
  call.staged[position] = broker::address_of(call.merged);
  call.staged[arg.count_arg] = 1;
}

void skip_moved_bytes(broker::Capture& call, uint64_t moved) {
  const Row& row = *call.row;
  if (row.has(Role::Amount)) {
    take_off(call, row.position_of(Role::Amount), moved);
    // The first part may have emptied the pipe, and the kernel would not have waited for more.
    if (const size_t flags = row.position_of(Role::SpliceFlags); flags != broker::kNoArg)
      call.staged[flags] = call.compared[flags] |= SPLICE_F_NONBLOCK;
  } else if (sends_first_input(call)) {
    call.inputs[0].data += moved;
    call.inputs[0].size -= moved;
    skip_staged_bytes(call, 1, moved);
  } else {
    skip_staged_bytes(call, counted_output(call)->arg, moved);
    broker::skip_received_bytes(call);
    // The kernel has put lengths where it had found the room for them.
    for (const broker::Output& output : call.outputs) {
      if (output.length != nullptr) *const_cast<uint32_t*>(output.length) = output.capacity;
    }
  }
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

bool has_remainder(const broker::Capture& call, int64_t result) {
  if (result == -EINTR) return call.row->blocks != broker::Blocks::Never;
  if (result <= 0) return false;
  const auto moved = static_cast<uint64_t>(result);
  if (call.row->has(Role::Amount)) return moved < call.row->word(Role::Amount, call.compared);
  if (fills_buffer(call)) return moved < counted_output(call)->capacity;
  return sends_first_input(call) && moved < call.inputs[0].size;
}

}  // namespace

bool was_cut_short(const Context& context, const broker::Capture& call, int64_t result) {
  if (!has_remainder(call, result)) return false;
  const Row& row = *call.row;
  const bool reads = row.call_class == broker::Class::Read;
  if (result < 0 || (!reads && !row.has(Role::Amount))) return true;
  if (row.has(Role::MessageFlags)) return waits_for_more(context, call);
  struct stat file {};
  const uint64_t fd = reads ? call.compared[0] : row.word(Role::Target, call.compared);
  context.own_call(SYS_fstat, {fd, broker::address_of(&file)});
  // A transfer to a pipe ends when that is full.
  return reads ? is_endless(file) : !S_ISFIFO(file.st_mode);
}

int64_t leave_remainder(broker::Capture& call, const Outcome& outcome,
                        broker::ProgramMemory& memory) {
  if (!has_remainder(call, outcome.result)) return 0;
  if (outcome.result < 0) {
    shorten_timeout(call, outcome.took_ms);
    return 0;
  }
  broker::deliver_outputs(call, memory);
  skip_moved_bytes(call, outcome.result);
  return outcome.result;
}

}  // namespace tandem::ipmon
