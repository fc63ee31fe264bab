#include "ipmon/stream/stream_writer.h"

#include <algorithm>

namespace tandem::ipmon {

using broker::Rest;

void StreamWriter::begin(const broker::RecordHeader& header, uint64_t payload_bytes) {
  header_ = header;
  header_.task = context_.task.id;
  header_.stream = domain_.stream;
  header_.sequence = domain_.sequence++;
  unopened_ = payload_bytes;
  open_fragment();
}

void StreamWriter::open_fragment() {
  const broker::Ring& ring = context_.ring;
  room_ = header_.size = std::min(unopened_, ring.room_at(head()));
  unopened_ -= room_;
  const uint64_t end = head() + broker::record_bytes(room_);
  if (end - domain_.tail > ring.capacity / 2 && end - find_tail() > ring.capacity / 2) {
    urge_followers();
    if (end - domain_.tail > ring.capacity) await_followers(end - ring.capacity / 2);
  }
  await_recorder(end);
  *ring.header_at(head()) = header_;
  if (unopened_ != 0) ring.header_at(head())->flags |= broker::kMoreFragments;
  next_ = ring.payload_at(head());
  fetch_ahead(end);
}

// A quarter of the ring stays free for the records that ghumvee appends, since it cannot wait.
void StreamWriter::await_recorder(uint64_t end) {
  constexpr long kNapNs = 100'000;
  for (;;) {
    const uint64_t recorded = domain_.recorded.load(std::memory_order_acquire);
    if (recorded == 0 || end - recorded < context_.ring.capacity / 4 * 3) return;
    context_.wait(domain_.progress, domain_.progress.load(), kNapNs);
  }
}

void StreamWriter::put(const void* data, uint64_t size) {
  const auto* from = static_cast<const std::byte*>(data);
  while (size > room_) {
    copy_bytes(next_, from, room_);
    from += room_;
    size -= room_;
    finish();
    open_fragment();
  }
  copy_bytes(next_, from, size);
  next_ += size;
  room_ -= size;
}

void StreamWriter::finish() { publish(head() + broker::record_bytes(header_.size), header_.route); }

void StreamWriter::publish(uint64_t end, broker::Route route) {
  domain_.head.store(end, std::memory_order_release);
  if (route >= broker::Route::Lockstep) domain_.last_lockstep_at = end;
  // A follower reads the head again after a nap before it sleeps, so mostly this needs no fence.
  // But a task that stops in ghumvee has no such second look, and the others of its replica may
  // sleep.
  if (domain_.tail <= domain_.last_lockstep_at &&
      domain_.tasks.load(std::memory_order_relaxed) != 1)
    std::atomic_thread_fence(std::memory_order_seq_cst);
  ring_followers(Rest::Asleep);
}

// The task to wake is the one whose record the follower will read next.
void StreamWriter::ring_followers(Rest at_least) {
  for (const uint32_t replica : followers()) {
    broker::FollowerState& follower = domain_.follower[replica];
    if (follower.rest.load() < at_least) continue;
    const uint64_t cursor = follower.cursor.load();
    if (cursor >= head() || domain_.rung_at[replica] == cursor + 1) continue;
    domain_.rung_at[replica] = cursor + 1;
    auto& bell = follower.bells[context_.ring.header_at(cursor)->task % broker::kMaxTasks];
    bell.fetch_add(1);
    context_.wake(bell);
  }
}

uint64_t StreamWriter::find_tail() {
  uint64_t tail = head();
  for (const uint32_t replica : followers())
    tail = std::min(tail, domain_.follower[replica].cursor.load());
  return domain_.tail = tail;
}

void StreamWriter::await_followers(uint64_t position) {
  if (have_followers_reached(position)) return;
  urge_followers();
  if (context_.spin_until([&] { return find_tail() >= position; })) return;
  // A follower has no fence between its cursor and its look at `awaited`, so each side may
  // miss the other's store. The leader therefore looks again before it waits without a timeout.
  for (long timeout_ns = 1'000'000;;) {
    const uint32_t progress = domain_.progress.load();
    domain_.awaited.store(position);
    if (find_tail() >= position) break;
    if (context_.wait(domain_.progress, progress, timeout_ns)) timeout_ns = 0;
  }
  domain_.awaited.store(0);
}

bool StreamWriter::leads_by(uint32_t now_ms, uint32_t halvings) const {
  if (domain_.tail == head()) return false;
  const broker::RecordHeader& oldest = *context_.ring.header_at(domain_.tail);
  const broker::LeadLimits& limits = context_.process.lead;
  return domain_.sequence - oldest.sequence >= limits.records >> halvings ||
         static_cast<int32_t>(now_ms - oldest.time_ms) >
             static_cast<int32_t>(limits.milliseconds >> halvings);
}

// The followers' cursors are read only when the last known tail is too old, since that is a miss
// in the cache.
void StreamWriter::bound_lead(uint32_t now_ms) {
  if (!leads_by(now_ms, 1)) return;
  find_tail();
  if (!leads_by(now_ms, 1)) return;
  urge_followers();
  while (leads_by(now_ms, 0)) await_followers(domain_.tail + (head() - domain_.tail + 1) / 2);
}

}  // namespace tandem::ipmon
