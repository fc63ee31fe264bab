// The queue of deferred calls. What may enter it is in deferred_promise.cc.
#include "ipmon/deferred.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <utility>

#include "broker/results.h"
#include "broker/scratch.h"
#include "ipmon/bytes.h"

namespace tandem::ipmon {
namespace {

using broker::address_of;
using broker::Capture;
using broker::Class;

constexpr uint64_t kLongestWaitMs = 2;

}  // namespace

Deferred::Deferred(const Context& context, FileMap& files, StreamWriter& writer)
    : context_(context),
      files_(files),
      writer_(writer),
      queue_(*context.hidden<broker::DeferredQueue>(broker::hidden::kDeferred)) {}

Deferred::Item* Deferred::item_at(uint64_t offset) const {
  return context_.hidden<Item>(broker::hidden::kDeferred + sizeof queue_ + offset);
}

bool Deferred::is_queued(const FileEntry& entry) const {
  return !empty() && entry.batch == queue_.batch;
}

void Deferred::enqueue(Capture& call, int64_t result, uint64_t now) {
  if (empty()) {
    queue_.since = now;
    ++queue_.batch;
    advance(0, 0);
    context_.shared().deferring.fetch_add(1);
  }
  Item& item = *item_at(queue_.used);
  item = {static_cast<uint32_t>(broker::index_of(*call.row)),
          context_.task.id,
          writer_.head(),
          call.staged,
          static_cast<uint64_t>(result),
          0,
          0};
  if (call.row->number == SYS_sendfile) {
    auto* offset = reinterpret_cast<int64_t*>(call.staged[2]);
    item.offset = std::exchange(*offset, *offset + result);
  } else if (call.inputs.size() != 0) {
    item.stored = broker::align_up(call.inputs[0].size, alignof(Item));
    copy_bytes(reinterpret_cast<std::byte*>(&item + 1), call.inputs[0].data, call.inputs[0].size);
  }
  queue_.agreed_at = item.agreed_at;
  keep_order();
  queue_.used += sizeof item + item.stored;
  keep_order();
  context_.task.result = result;

  for_each_fd(call, [this](uint64_t fd) { files_.find(fd)->batch = queue_.batch; });
  FileEntry& entry = *files_.find(call.compared[0]);
  if (entry.kind == broker::FdKind::Socket && !with_protocol(call.compared[0]).is_tcp)
    queue_.may_come_back = true;
  if (call.row->number == SYS_close) {
    entry.is_closing = true;
    queue_.closes_socket = queue_.closes_socket || entry.kind == broker::FdKind::Socket;
  }
  if (call.row->number == SYS_shutdown) entry.is_connected = false;
  if (entry.kind == broker::FdKind::File && result > 0) queue_.appended_files.add(entry.file_hash);
}

bool Deferred::names_closed_fd(const Capture& call) const {
  bool closed = false;
  for_each_fd(call, [&](uint64_t fd) {
    const FileEntry* entry = files_.find(fd);
    closed = closed || (entry != nullptr && entry->is_closing);
  });
  return closed;
}

bool Deferred::must_precede(const Capture& call, uint64_t now) {
  if (is_due(now)) return true;
  const Class call_class = call.row->call_class;
  if (queue_.may_come_back && (call_class == Class::Read || call_class == Class::Query))
    return true;
  switch (call_class) {
    case Class::Time:
    case Class::Info:
    case Class::Wait:
    case Class::Random:
    case Class::Timer:
    case Class::Advice:
    case Class::Open:
    case Class::Accept: return false;
    case Class::Control: return call.row->number != SYS_epoll_ctl;
    case Class::Lookup:
    case Class::Read: {
      if (queue_.appended_files.empty()) return false;
      if (call.row->number == SYS_statfs || call.row->number == SYS_fstatfs) return true;
      // Which file a path names shows only in the result.
      if (call.row->args[0].kind != broker::Kind::Fd) return false;
      const FileEntry& entry = files_.classified(call.compared[0]);
      return entry.kind == broker::FdKind::File && queue_.appended_files.holds(entry.file_hash);
    }
    case Class::Query:
    case Class::Close: {
      const FileEntry* entry = files_.find(call.compared[0]);
      return entry != nullptr && is_queued(*entry);
    }
    default: return true;
  }
}

bool Deferred::would_have_changed(const Capture& call, int64_t result) const {
  if (empty()) return false;
  if (result == -EMFILE) return true;  // Deferred closes still hold descriptors.
  const uint32_t number = call.row->number;
  const bool gives_status =
      number == SYS_stat || number == SYS_lstat || number == SYS_newfstatat || number == SYS_statx;
  if (!gives_status || result != 0 || call.outputs.size() == 0) return false;
  const size_t inode =
      number == SYS_statx ? offsetof(struct statx, stx_ino) : offsetof(struct stat, st_ino);
  return queue_.appended_files.holds(broker::file_hash(load_word(call.outputs[0].data + inode)));
}

// A socket that is not closed yet would still give events, with a cookie that the program has
// freed.
bool Deferred::can_outlast(const Capture& call, uint64_t now) const {
  return (call.row->number == SYS_epoll_wait || call.row->number == SYS_epoll_pwait) &&
         queue_.has_more_events && !queue_.closes_socket && !queue_.may_come_back && !is_due(now);
}

void Deferred::note_events(const Capture& call, int64_t result) {
  queue_.has_more_events = result == static_cast<int64_t>(call.compared[2]);
}

bool Deferred::is_due(uint64_t now) const {
  return now - queue_.since > kLongestWaitMs * context_.process.ticks.per_ms;
}

void Deferred::release() {
  if (empty()) return;
  writer_.await_followers(queue_.agreed_at);
  while (queue_.progress().item < queue_.used) {
    Item& item = *item_at(queue_.progress().item);
    run(item);
    advance(queue_.progress().item + sizeof item + item.stored, 0);
  }
  queue_.used = 0;
  if (!queue_.appended_files.empty()) queue_.appended_files = {};
  queue_.may_come_back = queue_.closes_socket = false;
  context_.shared().deferring.fetch_sub(1);
}

void Deferred::advance(uint64_t item, uint64_t sent) {
  queue_.steps[(queue_.step + 1) % 2] = {item, sent, broker::kRestartAlways};
  keep_order();
  ++queue_.step;
  keep_order();
}

// The first try may have been a former leader's.
void Deferred::run(Item& item) {
  const Row& row = broker::rows()[item.row];
  const uint64_t fd = item.arguments[0];
  FileEntry& entry = *files_.find(fd);
  if (item.size == 0) {
    if (row.number == SYS_setsockopt) item.arguments[3] = address_of(&item + 1);
    int64_t& result = queue_.progress().result;
    if (broker::is_restart(result)) context_.insist(row, item.arguments, result);
    if (row.number == SYS_close) entry = {};
    return;
  }
  // After an error nothing more is sent, so the peer never gets a stream with a gap.
  while (queue_.progress().sent < item.size && entry.late_error == 0) {
    if (broker::is_restart(queue_.progress().result)) send_rest(item);
    const auto [at, sent, result] = queue_.progress();
    if (result == -EAGAIN) {
      pollfd writable{static_cast<int>(fd), POLLOUT, 0};
      context_.own_call(SYS_poll, {address_of(&writable), 1, ~uint64_t{0}});
    } else if (result <= 0 && result != -EINTR) {
      entry.late_error = result == 0 ? EIO : -result;  // A file that has shrunk gives 0.
    }
    advance(at, sent + (result > 0 ? result : 0));
  }
}

void Deferred::send_rest(Item& item) {
  const Row& row = broker::rows()[item.row];
  broker::DeferredProgress& progress = queue_.progress();
  iovec rest{reinterpret_cast<std::byte*>(&item + 1) + progress.sent, item.size - progress.sent};
  uint64_t file_offset = item.offset + progress.sent;
  msghdr message{};
  message.msg_iov = &rest;
  message.msg_iovlen = 1;
  Arguments arguments = item.arguments;
  switch (row.number) {
    case SYS_sendfile:
      arguments[2] = address_of(&file_offset);
      arguments[3] = rest.iov_len;
      break;
    case SYS_sendmsg: arguments[1] = address_of(&message); break;
    case SYS_writev: arguments[1] = address_of(&rest); break;
    default: arguments[1] = address_of(rest.iov_base); arguments[2] = rest.iov_len;
  }
  context_.insist(row, arguments, progress.result);
}

int64_t Deferred::take_late_error(const Capture& call) {
  const Class call_class = call.row->call_class;
  if (call_class != Class::Write && call_class != Class::Sync && call_class != Class::Close &&
      call_class != Class::Read) {
    return 0;
  }
  FileEntry* entry =
      call.row->args[0].kind == broker::Kind::Fd ? files_.find(call.compared[0]) : nullptr;
  if (entry == nullptr || entry->late_error == 0) return 0;
  // Closing a socket reports nothing, and reading one reports only a reset.
  const bool is_socket = entry->kind == broker::FdKind::Socket;
  if (call_class == Class::Close && is_socket) return 0;
  if (call_class == Class::Read && entry->late_error != ECONNRESET) return 0;
  entry->is_connected = false;
  return -int64_t{std::exchange(entry->late_error, 0)};
}

}  // namespace tandem::ipmon
