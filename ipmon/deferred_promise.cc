// Which calls can be deferred, and with what result.
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "broker/scratch.h"
#include "ipmon/bytes.h"
#include "ipmon/deferred.h"

namespace tandem::ipmon {
namespace {

using broker::address_of;
using broker::Capture;
using broker::FdKind;

constexpr uint64_t kMaxItemBytes = broker::hidden::kDeferredBytes / 4;

// The kernel charges a socket for its bookkeeping too, most of all with small segments.
constexpr uint64_t charge_for(uint64_t size) { return 3 * size + 1024; }

template <typename Value>
bool socket_option(const Context& context, uint64_t fd, uint64_t option, Value& value) {
  socklen_t size = sizeof value;
  return context.own_call(SYS_getsockopt,
                          {fd, SOL_SOCKET, option, address_of(&value), address_of(&size)}) == 0;
}

// These take any value, on any TCP socket.
bool cannot_fail(const Capture& call) {
  const uint64_t level = call.compared[1];
  const uint64_t option = call.compared[2];
  return call.compared[3] == broker::kGoodPointer && call.compared[4] == sizeof(int) &&
         ((level == SOL_TCP && (option == TCP_CORK || option == TCP_NODELAY)) ||
          (level == SOL_SOCKET && option == SO_KEEPALIVE));
}

bool is_plain_send(const Capture& call) {
  constexpr uint64_t kPlainFlags = MSG_NOSIGNAL | MSG_DONTWAIT | MSG_MORE;
  // A second input is an address or control data.
  if (call.inputs.size() != 1 || call.inputs[0].part != broker::Part::Bytes) return false;
  if (call.row->number == SYS_sendto) {
    return call.inputs[0].arg == 1 && (call.compared[3] & ~kPlainFlags) == 0;
  }
  return call.row->number != SYS_sendmsg || (call.compared[2] & ~kPlainFlags) == 0;
}

}  // namespace

std::optional<int64_t> Deferred::promise(const Capture& call) {
  const uint64_t fd = call.compared[0];
  if (files_.find(fd) == nullptr) return std::nullopt;
  for (const broker::Input& input : call.inputs) {
    if (input.faulted || input.size > kMaxItemBytes) return std::nullopt;
  }
  if (queue_.used > broker::hidden::kDeferredBytes / 2) release();
  FileEntry& entry = files_.classified(fd);
  if (entry.late_error != 0) return std::nullopt;

  bool succeeds = false;
  switch (call.row->number) {
    case SYS_close:
      // Programs count on getting a standard descriptor back from their next open, and on hearing
      // from close that an append has failed.
      succeeds = fd > STDERR_FILENO &&
                 (entry.kind == FdKind::Socket || (is_queued(entry) && !entry.appends) ||
                  (!empty() && entry.kind == FdKind::File && entry.is_read_only));
      break;
    case SYS_shutdown: succeeds = entry.is_connected && call.compared[1] == SHUT_WR; break;
    case SYS_setsockopt:
      succeeds = entry.is_connected && cannot_fail(call) && with_protocol(fd).is_tcp;
      break;
    default: return promise_send(call, entry);
  }
  return succeeds ? std::optional<int64_t>(0) : std::nullopt;
}

std::optional<int64_t> Deferred::promise_send(const Capture& call, FileEntry& entry) {
  const uint64_t fd = call.compared[0];
  const uint32_t number = call.row->number;
  std::optional<int64_t> size;
  if (number == SYS_sendfile) {
    size = sendfile_size(call);
  } else if (is_plain_send(call)) {
    size = call.inputs[0].size;
  }
  if (size.value_or(0) == 0) return std::nullopt;

  const bool is_sure =
      entry.kind == FdKind::File
          ? (number == SYS_write || number == SYS_writev) && files_.with_flags(fd).appends
          : entry.is_connected && with_protocol(fd).is_stream && reserve(fd, entry, *size);
  return is_sure ? size : std::nullopt;
}

std::optional<int64_t> Deferred::sendfile_size(const Capture& call) {
  const uint64_t file = call.compared[1];
  const broker::Input* offset = call.input_of(2);
  struct stat status {};
  if (offset == nullptr || files_.find(file) == nullptr ||
      context_.own_call(SYS_fstat, {file, address_of(&status)}) != 0 || !S_ISREG(status.st_mode) ||
      status.st_blocks == 0 || queue_.appended_files.holds(broker::file_hash(status.st_ino))) {
    return std::nullopt;
  }
  const uint64_t start = load_word(offset->data);
  const auto end = static_cast<uint64_t>(status.st_size);
  return start < end ? std::min(call.compared[3], end - start) : 0;
}

bool Deferred::reserve(uint64_t fd, FileEntry& entry, uint64_t size) {
  if (entry.room < charge_for(size) && !is_queued(entry)) {
    std::array<uint32_t, SK_MEMINFO_VARS> memory{};
    if (!socket_option(context_, fd, SO_MEMINFO, memory)) return false;
    const uint32_t used = std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
    entry.room = memory[SK_MEMINFO_SNDBUF] - std::min(used, memory[SK_MEMINFO_SNDBUF]);
  }
  if (entry.room < charge_for(size)) return false;
  entry.room -= charge_for(size);
  return true;
}

FileEntry& Deferred::with_protocol(uint64_t fd) {
  FileEntry& entry = files_.classified(fd);
  if (entry.has_protocol) return entry;
  int value = 0;
  entry.has_protocol = true;
  entry.is_tcp = socket_option(context_, fd, SO_PROTOCOL, value) && value == IPPROTO_TCP;
  entry.is_stream =
      entry.is_tcp || (socket_option(context_, fd, SO_TYPE, value) && value == SOCK_STREAM);
  return entry;
}

void Deferred::observe(const Capture& call, int64_t result) {
  FileEntry* entry = files_.find(call.compared[0]);
  if (entry == nullptr || entry->kind != FdKind::Socket) return;
  entry->room = 0;  // This call has used some of it, or changed the buffer.
  if (call.row->number == SYS_shutdown || (result < 0 && result != -EAGAIN)) {
    entry->is_connected = false;
  } else if (call.row->call_class == broker::Class::Write && result > 0) {
    entry->is_connected = true;
  }
}

}  // namespace tandem::ipmon
