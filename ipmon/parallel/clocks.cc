#include "ipmon/parallel/clocks.h"

#include <bit>
#include <ctime>
#include <utility>

#include "broker/scratch.h"
#include "ipmon/parallel/exclusive_run.h"
#include "ipmon/parallel/spurious.h"
#include "ipmon/stream/stream_reader.h"
#include "ipmon/stream/stream_writer.h"

namespace tandem::ipmon {
namespace {

using broker::RecordType;
using broker::Ticket;
using broker::turn::kContended;
using broker::turn::kHolder;

// Most regions are shorter than a sleep and a wake-up.
template <typename Condition>
bool comes_true_at_once(Condition condition) {
  constexpr int kLooks = 64;
  for (int look = 0; look < kLooks; ++look) {
    if (condition()) return true;
    __builtin_ia32_pause();
  }
  return false;
}

}  // namespace

template <typename GivesUp>
bool Clocks::lock(ClockId id, long patience_ns, GivesUp gives_up) {
  std::atomic<uint32_t>& holder = table_.clocks[id].holder;
  const uint32_t me = context_.task.id;
  const auto claim = [&holder](uint32_t word) {
    uint32_t free = 0;
    return holder.load(std::memory_order_relaxed) == 0 &&
           holder.compare_exchange_strong(free, word);
  };
  if (comes_true_at_once([&] { return claim(me); })) return true;
  while (!claim(me | kContended)) {
    uint32_t word = holder.load();
    if (word == 0 || !holder.compare_exchange_strong(word, word | kContended)) continue;
    if (gives_up(word & kHolder)) return false;
    context_.wait(holder, word | kContended, patience_ns);
  }
  return true;
}

ClockId Clocks::take(ClockId id, uint32_t tag) {
  const bool has_tickets = !broker::clocks::is_plain_lock(id);
  if (has_tickets && !context_.process.leads)
    return Spurious(context_).find_ticket(tag) ? redeem() : broker::clocks::kNone;
  lock(id, 0, [](uint32_t) { return false; });
  if (has_tickets) draw(id, tag);
  return id;
}

void Clocks::release(ClockId id) {
  table_.release(id, context_.process.leads,
                 [this](std::atomic<uint32_t>& word, int count) { context_.wake(word, count); });
}

bool Clocks::holds(ClockId id) const {
  return (table_.clocks[id].holder.load(std::memory_order_relaxed) & kHolder) == context_.task.id;
}

void Clocks::release_if_held(ClockId id) {
  if (holds(id)) release(id);
}

bool Clocks::is_wanted(ClockId id) const {
  return table_.clocks[id].holder.load(std::memory_order_relaxed) ==
         (context_.task.id | kContended);
}

void Clocks::pass() {
  const ClockId own = broker::clocks::kPersonal + context_.task.id;
  // The leader's task released these clocks before it drew this ticket, so its twin must too.
  if (const ClockId next = StreamReader(context_).upcoming().row; broker::clocks::is_kept(next)) {
    if (next <= own) release_if_held(own);
    if (next == broker::clocks::kSections) ExclusiveRun(context_).leave_program();
  }
  const ClockId id = redeem();
  if (!broker::clocks::is_kept(id)) return release(id);
  if (id != own && id != broker::clocks::kSections) context_.task.agent.is_exclusive = true;
}

// The result is negative for a task of another process.
int64_t Clocks::cpu_time_ns(uint16_t task) const {
  constexpr uint64_t kOfThread = 6;  // As pthread_getcpuclockid has it.
  const uint64_t clock =
      ~uint64_t{context_.lane(task % context_.lane_count()).tid} << 3U | kOfThread;
  timespec time{};
  if (context_.own_call(SYS_clock_gettime, {clock, broker::address_of(&time)}) != 0) return -1;
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// A holder counts as hogging the clock by the CPU time that it uses. Real time would not do, since
// on a busy machine the holder may just be waiting for a core.
void Clocks::draw_unless_hogged(ClockId id, bool awaits_section) {
  constexpr long kPatienceNs = 1'000'000;
  constexpr int kMostWaits = 1000;
  broker::Clock& clock = table_.clocks[id];
  if (holds(id)) return;
  uint32_t watched = 0;  // One more than the clock's time.
  int64_t since_ns = 0;
  int waits = 0;
  const auto is_hogged = [&](uint16_t holder) {
    if (awaits_section && clock.mutexes.load() != 0) return ++waits > 10 * kMostWaits;
    const uint32_t now = clock.time.load() + 1;
    if (clock.hogged_at.load() == now) return true;
    const int64_t used_ns = cpu_time_ns(holder);
    if (std::exchange(watched, now) != now) since_ns = used_ns;
    if (used_ns >= 0 && used_ns - since_ns < 2 * kPatienceNs && ++waits < kMostWaits) return false;
    clock.hogged_at.store(now);
    return true;
  };
  if (lock(id, kPatienceNs, is_hogged)) draw(id, id);
}

void Clocks::draw(ClockId id, uint32_t tag) {
  broker::Clock& clock = table_.clocks[id];
  const Ticket ticket{clock.time.load(std::memory_order_relaxed), tag};
  StreamWriter writer(context_);
  writer.begin({.time_ms = context_.process.ticks.to_ms(ticks()),
                .row = id,
                .type = RecordType::Order,
                .detail = std::exchange(clock.last_holder, context_.task.id),
                .value = std::bit_cast<int64_t>(ticket)},
               0);
  writer.finish();
  clock.time.store(ticket.time + 1, std::memory_order_release);
}

ClockId Clocks::redeem() {
  StreamReader reader(context_);
  const broker::RecordHeader& header = reader.begin(RecordType::Order);
  const ClockId id = header.row;
  if (id == broker::clocks::kNone || id >= broker::clocks::kCount) reader.mismatch();
  await_time(id, std::bit_cast<Ticket>(header.value).time, header.detail);
  table_.clocks[id].holder.store(context_.task.id, std::memory_order_relaxed);
  reader.finish();
  return id;
}

void Clocks::await_time(ClockId id, uint32_t time, uint16_t predecessor) {
  broker::Clock& clock = table_.clocks[id];
  const auto is_due = [&] { return clock.time.load() == time; };
  if (comes_true_at_once(is_due)) return;
  context_.end_nap(predecessor, context_.process.replica);
  if (context_.spin_until(is_due)) return;

  std::atomic<broker::Rest>& rest = context_.domain.follower[context_.process.replica].rest;
  std::atomic<uint32_t>& bell = table_.bell_for(id, time);
  rest.store(broker::Rest::Queued);
  clock.sleepers.fetch_add(1);
  for (bell.store(1); !is_due(); bell.store(1)) context_.wait(bell, 1);
  clock.sleepers.fetch_sub(1);
  rest.store(broker::Rest::Working);
}

}  // namespace tandem::ipmon
