#include "ipmon/lead/courier_route.h"

#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "broker/results.h"
#include "broker/scratch.h"
#include "ipmon/lead/own_ports.h"

namespace tandem::ipmon {
namespace {

using broker::Action;
using broker::address_of;
using broker::FdKind;
using broker::Label;
using broker::Route;

// No disk fills this much in the time for which one look at it holds.
constexpr uint64_t kAmpleBytes = 128 * broker::kMiB;
constexpr uint32_t kOutlookMs = 4;

constexpr uint64_t kUsualReplyBytes = 16 * broker::kKiB;

// The kernel charges a socket for its bookkeeping too. With tiny segments it charges still more,
// and what the socket then does not take becomes a backlog.
constexpr uint64_t charge_for(uint64_t size) { return 3 * size + 1024; }

// These take any value, on any TCP socket.
bool cannot_fail(const Label& option) {
  const auto [level, name, unused] = option.words;
  return option.data_bytes == sizeof(int) &&
         ((level == SOL_TCP && (name == TCP_CORK || name == TCP_NODELAY)) ||
          (level == SOL_SOCKET && name == SO_KEEPALIVE));
}

}  // namespace

std::optional<broker::Parcel> CourierRoute::choose(broker::RecordHeader& enter) {
  const bool may_defer = enter.route == Route::Deferred;
  now_ms_ = enter.time_ms;
  enter.route = Route::Confirm;
  std::optional<broker::Parcel> parcel = parcel_of(call_, enter);
  const bool is_carried = parcel && !context_.task.has_own_files && can_carry(parcel->label);
  if (!is_carried || !outbox_.exists() || !outbox_.ledger().is_open.load()) {
    context_.note().wants_courier = is_carried && call_.row->call_class == broker::Class::Write;
    enter.route = Route::Lockstep;
    return std::nullopt;
  }
  if (may_defer && parcel->label.can_be_promised() && can_promise(parcel->label)) {
    enter.route = Route::Deferred;
    parcel->label.terms = broker::Terms::Promised;
  }
  return parcel;
}

// The capture leaves out an address or control data whose length the kernel would refuse.
bool CourierRoute::is_whole_message(const Label& label) const {
  if (call_.row->carried != broker::Carried::SendMessage) return true;
  const auto& message = *reinterpret_cast<const msghdr*>(call_.staged[1]);
  return message.msg_namelen == label.name_bytes && message.msg_controllen == label.control_bytes;
}

bool CourierRoute::can_carry(const Label& label) {
  if (label.action == Action::Socket)
    return label.words[0] == AF_INET || label.words[0] == AF_INET6;
  const FileEntry& entry = files_.classified(fd_);
  switch (label.action) {
    case Action::Close:
      return entry.kind == FdKind::Socket ? !lingers() : entry.kind != FdKind::Device;
    case Action::WriteStream: return entry.kind == FdKind::Pipe || call_.segments.size() < 2;
    case Action::WriteFile:
      return entry.is_null_device || (entry.kind == FdKind::File && with_outlook().is_ordinary);
    case Action::SendFile:
    case Action::Connect: return with_protocol().is_inet && files_.with_flags(fd_).is_nonblocking;
    default: return with_protocol().is_inet && is_whole_message(label);
  }
}

bool CourierRoute::can_promise(const Label& label) {
  const FileEntry* entry = fd_ < broker::kMarkedFds ? files_.find(fd_) : nullptr;
  if (entry == nullptr) return false;
  if (label.action == Action::Close) return can_close_late();
  if (!entry->takes_output) return false;
  switch (label.action) {
    case Action::WriteFile:
      return entry->is_null_device || (entry->appends && entry->has_ample_room);
    case Action::Shutdown: return entry->is_tcp && label.words[0] == SHUT_WR;
    case Action::SetOption:
      if (!entry->is_tcp || !cannot_fail(label)) return false;
      // A reply often follows, and behind this promise it could not look for room.
      look_for_room(kUsualReplyBytes);
      return true;
    case Action::SendFile:
      return entry->is_tcp && has_source_bytes(label) && reserve(label.words[2]);
    default: return entry->is_tcp && reserve(label.data_bytes);
  }
}

// Programs count on getting a standard descriptor back from their next open, and on hearing from
// close that a write has failed.
bool CourierRoute::can_close_late() {
  if (fd_ <= STDERR_FILENO || promises_.is_short_of_descriptors()) return false;
  const FileEntry& entry = with_protocol();
  return entry.is_tcp ||
         (entry.kind == FdKind::File && entry.is_read_only && promises_.may_be_open());
}

bool CourierRoute::lingers() {
  const auto option = socket_option<linger>(context_, fd_, SO_LINGER);
  return option.l_onoff != 0 && option.l_linger != 0;
}

bool CourierRoute::has_source_bytes(const Label& label) {
  const auto [source, offset, count] = label.words;
  struct stat status {};
  return files_.find(source) != nullptr &&
         context_.own_call(SYS_fstat, {static_cast<uint64_t>(source), address_of(&status)}) == 0 &&
         S_ISREG(status.st_mode) && status.st_blocks != 0 && offset <= status.st_size - count &&
         files_.with_flags(source).is_readable;
}

void CourierRoute::look_for_room(uint64_t size) {
  FileEntry& entry = *files_.find(fd_);
  if (entry.room >= charge_for(size) || promises_.are_open_on(entry)) return;
  const auto memory =
      socket_option<std::array<uint32_t, SK_MEMINFO_VARS>>(context_, fd_, SO_MEMINFO);
  const uint32_t used = std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
  entry.room = memory[SK_MEMINFO_SNDBUF] - std::min(used, memory[SK_MEMINFO_SNDBUF]);
}

bool CourierRoute::reserve(uint64_t size) {
  look_for_room(size);
  FileEntry& entry = *files_.find(fd_);
  if (entry.room < charge_for(size)) return false;
  entry.room -= charge_for(size);
  return true;
}

FileEntry& CourierRoute::with_protocol() {
  FileEntry& entry = files_.classified(fd_);
  if (entry.has_protocol || entry.kind != FdKind::Socket) return entry;
  const int protocol = socket_option<int>(context_, fd_, SO_PROTOCOL);
  // Raw sockets and other families use TCP's number too. But a socket that takes output before its
  // protocol is known has come from accept, which gives none of those.
  const bool is_accepted_tcp = entry.takes_output && protocol == IPPROTO_TCP;
  const int family = is_accepted_tcp ? AF_INET : socket_option<int>(context_, fd_, SO_DOMAIN);
  entry.has_protocol = true;
  entry.is_inet = family == AF_INET || family == AF_INET6;
  entry.is_tcp = is_accepted_tcp || (entry.is_inet && protocol == IPPROTO_TCP &&
                                     socket_option<int>(context_, fd_, SO_TYPE) == SOCK_STREAM);
  entry.may_lead_back = entry.is_tcp && OwnPorts(context_).may_lead_back(fd_);
  // Earlier marks are about another socket that had this number.
  const bool took_output = entry.takes_output;
  promises_.take_late_error(fd_);
  entry.takes_output = took_output;
  return entry;
}

// A file system without blocks, such as cgroupfs, takes a write for a command of the caller.
FileEntry& CourierRoute::with_outlook() {
  FileEntry& entry = files_.with_flags(fd_);
  const uint32_t stamp = (now_ms_ / kOutlookMs + (promises_.epoch() << 16U)) | 1U << 31U;
  if (std::exchange(entry.room, stamp) == stamp) return entry;
  struct statfs disk {};
  rlimit size_limit{};
  context_.own_call(SYS_fstatfs, {fd_, address_of(&disk)});
  context_.own_call(SYS_getrlimit, {RLIMIT_FSIZE, address_of(&size_limit)});
  entry.is_ordinary = disk.f_blocks != 0 && !entry.is_synchronous &&
                      size_limit.rlim_cur == RLIM_INFINITY &&
                      !(outbox_.exists() && outbox_.ledger().has_size_limit);
  entry.has_ample_room = disk.f_bavail * disk.f_bsize >= kAmpleBytes;
  return entry;
}

void CourierRoute::observe(int64_t result) {
  FileEntry* entry = files_.find(fd_);
  if (entry == nullptr || result == broker::kRestartAlways) return;
  entry->room = 0;  // This call has used some of it, or changed the buffer.
  if (call_.row->carried == broker::Carried::Shutdown) {
    entry->takes_output = false;
  } else if (call_.row->call_class == broker::Class::Write) {
    entry->takes_output = result > 0 && call_.row->carried != broker::Carried::No &&
                          (entry->kind != FdKind::Socket || entry->has_protocol);
  } else if (entry->kind != FdKind::Socket) {
    entry->takes_output = false;  // A seal, for one, can make the next append fail.
  }
}

}  // namespace tandem::ipmon
