#include "ipmon/lead/promises.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "broker/questions.h"
#include "ipmon/base/bytes.h"
#include "ipmon/base/epoll_shadow.h"
#include "ipmon/stream/stream_writer.h"

namespace tandem::ipmon {
namespace {

using broker::Capture;
using broker::Carried;
using broker::Class;
using broker::FdKind;

// An entry of the file map has room for only a part of a position.
uint32_t shortened(uint64_t position) { return position / broker::kParcelAlignment; }

}  // namespace

bool Promises::is_undelivered(uint64_t position) const {
  return may_be_open() && (position > OutboxWriter(context_).delivered() || is_behind_others());
}

bool Promises::are_open_on(const FileEntry& entry) const {
  if (!may_be_open()) return false;
  const OutboxWriter outbox(context_);
  const uint32_t head = shortened(outbox.head());
  return head - entry.promised_at < head - shortened(outbox.delivered());
}

bool Promises::append_to(uint16_t file_hash) const {
  return state_.appended_files.has(file_hash) && is_undelivered(state_.appended_at);
}

void Promises::add(const Capture& call) {
  const uint64_t head = OutboxWriter(context_).head();
  state_.is_open = true;
  for_each_fd(call, [&](uint64_t fd) { files_.find(fd)->promised_at = shortened(head); });
  FileEntry& entry = *files_.find(call.compared[0]);
  const Carried carried = call.row->carried;
  if (entry.may_lead_back) state_.sent_back_at = head;
  if (carried == Carried::Shutdown) entry.takes_output = false;
  if (carried == Carried::Close) entry.is_closing = state_.closes_any = true;
  if (carried == Carried::Close && entry.kind == FdKind::Socket) {
    state_.socket_closed_at = head;
    state_.closes_leave_events |= !can_drop_events_of(context_, call.compared[0]);
  }
  if (carried == Carried::Write && entry.kind == FdKind::File) {
    state_.appended_files.add(entry.file_hash);
    state_.appended_at = head;
  }
}

void Promises::await_all() {
  if (!may_be_open()) return;
  const OutboxWriter outbox(context_);
  outbox.await(outbox.head());
  await_hand_over(std::exchange(state_.comes_after, 0));
  state_.is_open = state_.closes_any = state_.closes_leave_events = false;
  if (std::exchange(state_.appended_at, 0) != 0) state_.appended_files = {};
  state_.socket_closed_at = state_.sent_back_at = 0;
}

bool Promises::find_kept() {
  if (!is_undelivered(OutboxWriter(context_).head())) await_all();
  return !may_be_open();
}

// Other processes could not tell which of their calls a late close or a send to oneself bears on.
bool Promises::hand_over() {
  if (context_.domain.hand_overs.are_off || close_sockets() || state_.sent_back_at != 0)
    return false;
  take_place_in_line();
  return true;
}

void Promises::take_place_in_line() {
  broker::HandOvers& hand_overs = context_.domain.hand_overs;
  if (hand_overs.are_off) return;
  const OutboxWriter outbox(context_);
  const uint16_t place = broker::HandOver::place_of(outbox.head());
  const broker::HandOver former = outbox.bells().handed_over.load();
  const bool is_handed_over = former.place == place && former.number > hand_overs.done.load();
  if (is_handed_over || outbox.delivered() >= outbox.head()) return;

  const uint64_t number = std::max(hand_overs.latest, hand_overs.done.load()) + 1;
  outbox.bells().handed_over.store({number, place});
  hand_overs.appended_files = state_.appended_files;
  state_.seen_hand_over = hand_overs.latest = number;
  // The courier may have looked at the bells just before.
  if (outbox.delivered() >= outbox.head()) hand_overs.finish(number);
}

// Its own earlier promises must leave first, or they would wait for those that wait for them.
[[gnu::noinline]] void Promises::line_up() {
  broker::HandOvers& hand_overs = context_.domain.hand_overs;
  await_all();
  state_.seen_hand_over = hand_overs.latest;
  const OutboxWriter outbox(context_);
  // The courier looks at the hand-over after it has delivered, and may find the next one by then.
  if (outbox.exists() && outbox.delivered() >= outbox.head())
    hand_overs.finish(outbox.bells().handed_over.load().number);
  if (!outbox.exists() || hand_overs.done.load() >= hand_overs.latest)
    return await_hand_over(hand_overs.latest);
  outbox.bells().comes_after.store(state_.comes_after = hand_overs.latest);
  state_.is_open = true;
  state_.appended_files = hand_overs.appended_files;
  state_.appended_at = std::max<uint64_t>(outbox.head(), 1);
}

bool Promises::is_behind_others() const {
  return state_.comes_after > context_.domain.hand_overs.done.load();
}

// ghumvee may finish one in its courier's place, and wakes nobody.
void Promises::await_hand_over(uint64_t number) const {
  constexpr long kNapNs = 1'000'000;
  broker::HandOvers& hand_overs = context_.domain.hand_overs;
  for (;;) {
    const uint32_t progress = hand_overs.progress.load();
    if (hand_overs.done.load() >= number) return;
    StreamWriter(context_).urge_followers();
    context_.wait(hand_overs.progress, progress, kNapNs);
  }
}

void Promises::await_closes_of(const Capture& call) {
  const auto settle = [this](uint64_t fd) {
    FileEntry* entry = files_.find(fd);
    if (entry == nullptr || !entry->is_closing) return;
    if (are_open_on(*entry)) await_all();
    *entry = {};
  };
  for_each_fd(call, settle);
  if (call.row->call_class == Class::Poll) for_each_polled_fd(call, settle);
}

bool Promises::is_short_of_descriptors() const {
  constexpr uint32_t kSpareDescriptors = 64;
  return context_.process.highest_fd + kSpareDescriptors >=
         OutboxWriter(context_).ledger().descriptor_limit;
}

bool Promises::must_precede(const Capture& call, broker::Route route) {
  return route == broker::Route::Relaxed ? could_tell(call) : !can_overtake(call);
}

bool Promises::can_overtake(const Capture& call) {
  const broker::DomainState& domain = context_.domain;
  if (!may_overtake_output(*call.row) ||
      (domain.has_several_processes && domain.hand_overs.are_off))
    return false;
  // Unlike a relaxed open, one that ghumvee has seen fail cannot be made again.
  if (call.row->act != Act::Map) return !state_.closes_any || !is_short_of_descriptors();
  const bool is_shared = (call.compared[3] & MAP_SHARED) != 0;
  if (!call.row->has(Role::Source)) return !is_shared;
  // Memory that processes share by name can make this one join another domain.
  const FileEntry& file = files_.classified(call.row->word(Role::Source, call.compared));
  return !append_to(file.file_hash) && !domain.copied_files.has(file.file_hash) &&
         (!is_shared || file.is_read_only);
}

bool Promises::could_tell(const Capture& call) {
  const uint64_t fd = call.compared[0];
  const Class call_class = call.row->call_class;
  // Over loopback, what was sent has arrived when the send returns.
  const bool could_receive =
      call_class == Class::Read || call_class == Class::Poll || call_class == Class::Query;
  if (could_receive && state_.sent_back_at != 0) return true;
  switch (call_class) {
    case Class::Time:
    case Class::Info:
    case Class::Wait:
    case Class::Random:
    case Class::Timer:
    case Class::Advice:
    case Class::Open:
    case Class::Accept: return false;
    // A socket that is not closed yet would still give events, with a cookie that has been freed.
    case Class::Poll:
      return close_sockets() && (!waits_for_epoll(*call.row) || state_.closes_leave_events ||
                                 context_.process.has_unusual_epoll_set);
    case Class::Lookup:
    case Class::Read: {
      if (state_.appended_at == 0) return false;
      if (call.row->act == Act::StatFilesystem) return true;
      // Which file a path names shows only in the result.
      if (call.row->args[0].kind != broker::Kind::Fd) return false;
      const FileEntry& entry = files_.classified(fd);
      return entry.kind == FdKind::File && append_to(entry.file_hash);
    }
    // A lock on one file may guard what was appended to another.
    case Class::Control:
      if (call.row->act == Act::EpollControl) return false;
      return files_.classified(fd).kind != FdKind::Socket || are_open_on(files_.classified(fd)) ||
             is_behind_others();
    case Class::Query:
    case Class::Close:
      return is_behind_others() || (files_.find(fd) != nullptr && are_open_on(*files_.find(fd)));
    default: return true;
  }
}

// The courier may have caught up during the call, so this goes by what was open before it.
bool Promises::would_have_changed(const Capture& call, int64_t result) const {
  if (!may_be_open()) return false;
  if (result == -EMFILE) return state_.closes_any;
  const bool is_extended = call.row->act == Act::StatExtended;
  const bool gives_status = is_extended || call.row->act == Act::Stat;
  if (!gives_status || result != 0 || call.outputs.size() == 0) return false;
  const size_t inode =
      is_extended ? offsetof(struct statx, stx_ino) : offsetof(struct stat, st_ino);
  return state_.appended_files.has(broker::file_hash(load_word(call.outputs[0].data + inode)));
}

int64_t Promises::take_late_error(uint64_t fd) {
  FileEntry* entry = files_.find(fd);
  const OutboxWriter outbox(context_);
  if (entry == nullptr || !entry->is_tcp || fd >= broker::kMarkedFds || !outbox.exists()) return 0;
  const broker::Mark mark = outbox.ledger().marks[fd].load();
  if (std::exchange(entry->setbacks, mark.setbacks) != mark.setbacks) entry->takes_output = false;
  return std::exchange(entry->errors, mark.errors) == mark.errors ? 0 : -int64_t{mark.error};
}

}  // namespace tandem::ipmon
