#include "ipmon/stream/stream_reader.h"

#include <algorithm>
#include <tuple>

#include "ipmon/base/bytes.h"
#include "ipmon/stream/outbox_writer.h"

namespace tandem::ipmon {
namespace {

using broker::RecordType;
using broker::Rest;

// Waking a follower for each record would cost the leader a third of its speed. So a follower
// looks by itself while the leader is busy, and sleeps fully once it has been idle for this long.
constexpr long kIdleNs = 4'000'000;

constexpr uint16_t kNobody = 0;

}  // namespace

const broker::RecordHeader& StreamReader::begin(RecordType type, bool soon) {
  earlier_bytes_ = 0;
  reading_ = Reading::Whole;
  await_fragment(type, soon);
  return header_;
}

void StreamReader::await_fragment(RecordType type, bool soon) {
  if (!find_fragment(type, soon)) mismatch();
}

bool StreamReader::peek(broker::RecordHeader& enter) {
  const bool is_call = find_fragment(RecordType::Enter, context_.task.leader_is_near);
  enter = header_;
  return is_call;
}

std::optional<int64_t> StreamReader::peek_relaxed_call(uint16_t row,
                                                       std::span<const std::byte> arguments,
                                                       std::span<std::byte> outputs) {
  if (next_task() != context_.task.id) return std::nullopt;
  const broker::Ring& ring = context_.ring;
  cursor_ = state_.cursor.load(std::memory_order_relaxed);
  const uint64_t middle = cursor_ + broker::record_bytes(arguments.size());
  peeked_end_ = middle + broker::record_bytes(outputs.size());
  const auto is_plain = [&](uint64_t position, RecordType type, size_t size) {
    const broker::RecordHeader& header = *ring.header_at(position);
    return header.type == type && header.size == size && header.task == context_.task.id &&
           header.row == row && header.flags == 0 && header.route == broker::Route::Relaxed &&
           header.kinds == 0;
  };
  if (peeked_end_ > context_.task.known_head || peeked_end_ - cursor_ > ring.room_at(cursor_) ||
      !is_plain(cursor_, RecordType::Enter, arguments.size()) ||
      !is_plain(middle, RecordType::Result, outputs.size()) ||
      !equal_bytes(ring.payload_at(cursor_), arguments.data(), arguments.size())) {
    return std::nullopt;
  }
  note_work();
  copy_bytes(outputs.data(), ring.payload_at(middle), outputs.size());
  return ring.header_at(middle)->value;
}

const broker::RecordHeader& StreamReader::upcoming(RecordType awaited) {
  find_fragment(awaited, context_.task.leader_is_near);
  return header_;
}

void StreamReader::await_rest() const {
  constexpr long kNapNs = 50'000;
  auto& bell = state_.bells[context_.task.id];
  const uint64_t limit = cursor_ + broker::largest_judged_record(context_.ring.capacity);
  uint64_t position = cursor_;
  for (broker::RecordHeader header = header_; (header.flags & broker::kMoreFragments) != 0;
       header = *context_.ring.header_at(position)) {
    position += broker::record_bytes(header.size);
    while (position <= limit && position >= context_.domain.head.load()) {
      if (__atomic_load_n(&context_.process.is_heir, __ATOMIC_ACQUIRE)) return;
      context_.wait(bell, bell.load(), kNapNs);
    }
    if (position > limit) return;
  }
}

bool StreamReader::find_fragment(RecordType type, bool soon) {
  const auto is_there = [this] {
    return !context_.process.leads && next_task() == context_.task.id;
  };
  if (!is_there() && !(soon && context_.spin_until(is_there)) && !await_own_record(type)) {
    reading_ = Reading::Ended;
    return false;
  }
  note_work();
  cursor_ = state_.cursor.load(std::memory_order_relaxed);
  header_ = *context_.ring.header_at(cursor_);
  left_ = header_.size;
  next_ = context_.ring.payload_at(cursor_);
  return header_.type == type && left_ <= context_.ring.room_at(cursor_);
}

void StreamReader::note_work() {
  if (state_.rest.load(std::memory_order_relaxed) != Rest::Working)
    state_.rest.store(Rest::Working);
}

bool StreamReader::await_own_record(RecordType type) {
  if (type == RecordType::Enter) state_.awaits_call.store(state_.cursor.load() + 1);
  // The batch is complete. Its answers will soon bring the next, which a nap would hold up.
  if (const OutboxWriter outbox(context_); outbox.exists()) {
    outbox.urge_courier();
    std::ignore = context_.spin_until([this] { return next_task() != kNobody; });
  }
  const long nap_ns = context_.process.nap_ns;
  for (long idle_ns = 0;; idle_ns += nap_ns) {
    // The task gets another id if its process joins another domain while it waits.
    auto& bell = state_.bells[context_.task.id];
    const uint32_t rings = bell.load();
    const bool is_heir = __atomic_load_n(&context_.process.is_heir, __ATOMIC_ACQUIRE);
    if (is_heir && (context_.process.leads || next_task() == kNobody)) return false;
    uint16_t owner = next_task();
    if (owner == kNobody) {
      state_.rest.store(idle_ns < kIdleNs ? Rest::Napping : Rest::Asleep);
      owner = next_task();
    }
    if (owner == context_.task.id) return true;
    if (owner != kNobody) ring(owner);
    if (owner != kNobody) idle_ns = -nap_ns;
    context_.wait(bell, rings, owner == kNobody && idle_ns < kIdleNs + nap_ns ? nap_ns : 0);
  }
}

// Another task may move the cursor meanwhile, and the leader may then overwrite the record.
uint16_t StreamReader::next_task() const {
  for (;;) {
    const uint64_t cursor = state_.cursor.load();
    // The leader writes the head for every record, so reading it costs both a miss in the cache.
    if (cursor >= context_.task.known_head &&
        cursor >= (context_.task.known_head = context_.domain.head.load())) {
      return kNobody;
    }
    const uint16_t task = __atomic_load_n(&context_.ring.header_at(cursor)->task, __ATOMIC_ACQUIRE);
    if (state_.cursor.load() == cursor) return task % broker::kMaxTasks;
  }
}

void StreamReader::ring(uint16_t task) {
  state_.bells[task].fetch_add(1);
  context_.wake(state_.bells[task]);
}

void StreamReader::step_aside() {
  // A task that ghumvee adds meanwhile watches the stream by itself.
  if (context_.domain.tasks.load() == 1) return;
  state_.rest.store(Rest::Asleep);
  const uint16_t owner = next_task();
  if (owner != kNobody && owner != context_.task.id) ring(owner);
}

template <typename Use>
void StreamReader::consume(uint64_t size, Use use) {
  for (uint64_t done = 0; done < size;) {
    if (left_ == 0) next_fragment();
    if (!is_reading()) return;
    const uint64_t step = std::min(size - done, left_);
    use(next_, done, step);
    next_ += step;
    left_ -= step;
    done += step;
  }
}

void StreamReader::expect(const void* data, uint64_t size) {
  consume(size, [&](const std::byte* payload, uint64_t offset, uint64_t step) {
    if (!equal_bytes(payload, static_cast<const std::byte*>(data) + offset, step)) differ();
  });
}

[[gnu::cold]] void StreamReader::differ() {
  using State = broker::Excuse::State;
  context_.task.excuse = {State::Asked, 0, 0};
  mismatch();
  if (context_.task.excuse.state == State::Given) {
    reading_ = Reading::Excused;
  } else {
    context_.task.excuse.state = State::None;
  }
}

bool StreamReader::take_excuse() {
  if (reading_ != Reading::Excused) return false;
  reading_ = Reading::Whole;
  skip_payload();
  return true;
}

void StreamReader::take(void* to, uint64_t size) {
  consume(size, [&](const std::byte* payload, uint64_t offset, uint64_t step) {
    copy_bytes(static_cast<std::byte*>(to) + offset, payload, step);
  });
}

void StreamReader::skip_payload() {
  while (is_reading() && (header_.flags & broker::kMoreFragments) != 0) next_fragment();
  left_ = 0;
}

void StreamReader::next_fragment() {
  if ((header_.flags & broker::kMoreFragments) == 0) mismatch();
  if (!is_reading()) return;
  earlier_bytes_ += header_.size;
  advance();
  const uint32_t sequence = header_.sequence;
  await_fragment(header_.type, true);
  if (is_reading() && header_.sequence != sequence) reading_ = Reading::Void;
}

bool StreamReader::expect_end() {
  if (left_ != 0 || (header_.flags & broker::kMoreFragments) != 0) mismatch();
  return is_reading();
}

Reading StreamReader::finish() {
  if (expect_end()) advance();
  return reading_;
}

void StreamReader::advance_to(uint64_t end) {
  state_.cursor.store(end, std::memory_order_release);
  // The leader's core holds these lines. To fetch one that it has yet to write would slow it down.
  for (uint64_t ahead = end + 192;
       ahead <= end + 256 && ahead + broker::kCacheLine <= context_.task.known_head;
       ahead += broker::kCacheLine)
    __builtin_prefetch(context_.ring.header_at(ahead));
  const uint64_t awaited = context_.domain.awaited.load();
  if (cursor_ < awaited && awaited <= end) {
    context_.domain.progress.fetch_add(1);
    context_.wake(context_.domain.progress);
  }
}

void StreamReader::mismatch() {
  if (!is_reading()) return;
  context_.request(broker::Request::Mismatch, earlier_bytes_);
  reading_ = Reading::Void;
}

}  // namespace tandem::ipmon
