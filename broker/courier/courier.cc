#include "broker/courier/courier.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <ctime>

#include "broker/courier/sender.h"
#include "broker/scratch.h"

namespace tandem::courier {
namespace {

using broker::address_of;
using broker::Label;
using broker::Rest;

// A wake-up for each parcel would cost the replicas more than the parcel does. So they ring at the
// end of a batch, and the courier also looks by itself until it has done so this often in vain.
constexpr long kNapNs = 1'000'000;
constexpr uint32_t kNaps = 4;

bool is_sound(const Label& label) {
  return label.action <= broker::Action::Abstain && label.terms <= broker::Terms::Tentative &&
         label.task < broker::kMaxTasks && label.body_bytes() <= broker::kMostCarriedBytes &&
         (!label.is_promised() || label.can_be_promised());
}

// Their outboxes must stay in step.
bool may_differ(const Label& first, const Label& other) {
  return first.terms == broker::Terms::Tentative && other.terms == first.terms &&
         other.task == first.task && other.stride() == first.stride();
}

// There is no libc here. The compiler turns the first loop into vector code.
bool are_equal(const void* own, const std::byte* theirs, size_t size) {
  using Words = uint64_t __attribute__((vector_size(16)));
  const auto* bytes = static_cast<const std::byte*>(own);
  Words wide{};
  size_t at = 0;
#pragma GCC unroll 4
  for (; at + sizeof(Words) <= size; at += sizeof(Words)) {
    Words left;
    Words right;
    __builtin_memcpy(&left, bytes + at, sizeof left);
    __builtin_memcpy(&right, theirs + at, sizeof right);
    wide |= left ^ right;
  }
  uint64_t difference = wide[0] | wide[1];
  for (; at < size; ++at) difference |= static_cast<uint8_t>(bytes[at] ^ theirs[at]);
  return difference == 0;
}

// Keeps the compiler from reading the outbox again in place of the copy.
void copy_once(void* to, const std::byte* from, size_t size) {
  std::memcpy(to, from, size);
  asm volatile("" : : "r"(to) : "memory");
}

}  // namespace

Courier::Courier(Host& host, const Settings& settings)
    : host_(host),
      settings_(settings),
      post_(reinterpret_cast<std::byte*>(settings.post), settings.channels),
      ledger_(post_.ledger()),
      hand_overs_(*reinterpret_cast<broker::HandOvers*>(settings.hand_overs)) {}

void Courier::run() {
  for (uint32_t in_vain = 0;;) {
    if (make_round()) {
      in_vain = 0;
    } else if (in_vain < settings_.spins && expects_more()) {
      host_.call(SYS_sched_yield, {});
      ++in_vain;
    } else {
      const Rest how = in_vain < settings_.spins + kNaps ? Rest::Napping : Rest::Asleep;
      const bool was_roused = rest(how);
      in_vain = was_roused ? 0 : in_vain + 1;
    }
  }
}

// A parcel is likely to come soon after another, and after the bell. But where processes hand their
// promises over, the next batch is mostly another courier's. And where threads take turns at
// sending, a spin would keep the next of them from its core.
bool Courier::expects_more() const {
  constexpr uint64_t kLongStreak = 256;
  return !label_.is_promised() || (hand_overs_.done.load() == 0 && streak_ >= kLongStreak);
}

bool Courier::rest(Rest how) {
  std::atomic<Rest>& bell = post_.bells().courier;
  bell.store(how);
  const timespec nap{0, kNapNs};
  const auto wait = [&](uint64_t timeout) {
    if (make_round()) return false;
    host_.call(SYS_futex, {address_of(&bell), FUTEX_WAIT, static_cast<uint64_t>(how), timeout});
    return bell.load() == how;
  };
  // A replica has no fence between its parcel and its look at the bell, so each side may miss the
  // other's store. The courier therefore naps and looks again before it sleeps without a timeout.
  const bool is_quiet = wait(address_of(&nap)) && (how == Rest::Napping || wait(0));
  bell.store(Rest::Working);
  return !is_quiet;
}

bool Courier::make_round() {
  bool has_delivered = false;
  for (uint32_t channel = 0; channel < post_.channels(); ++channel)
    has_delivered = deliver_next(channel) || has_delivered;
  return has_delivered;
}

bool Courier::deliver_next(uint32_t channel) {
  const uint32_t voters = ledger_.voters.load();
  const uint64_t position = post_.delivered(channel);
  if (has_lost_data_ || !have_all_sent(voters, channel, position)) return false;
  if (!is_next_in_line()) return true;
  const uint16_t former_task = label_.task;
  const Agreement agreement = copy_agreed(voters, channel, position);
  if (agreement == Agreement::None) return false;
  streak_ = label_.task == former_task ? streak_ + 1 : 0;
  fetch_ahead(voters, channel, position + label_.stride());

  // ghumvee closes the ledger and then looks at this, so it never kills a courier in a call.
  ledger_.is_busy.store(true);
  const bool is_open = ledger_.is_open.load();
  if (is_open) {
    const std::byte* original =
        post_.outbox(std::countr_zero(voters), channel).at(position) + sizeof label_;
    Sender sender(host_, ledger_, label_, settings_.sends_from_copy ? body_.data() : original);
    ledger_.answers[label_.task] = agreement == Agreement::Whole ? sender.run() : kLeftToLockstep;
    has_lost_data_ = sender.has_lost_data();
    if (!has_lost_data_) announce(channel, position + label_.stride());
  }
  ledger_.is_busy.store(false, std::memory_order_release);
  return is_open;
}

bool Courier::have_all_sent(uint32_t voters, uint32_t channel, uint64_t position) {
  if (position < known_heads_[channel]) return voters != 0;
  // The leader is mostly the first voter and far ahead, so its head is looked at last.
  uint64_t least = voters == 0 ? 0 : UINT64_MAX;
  for (uint32_t left = voters; left != 0 && least > position; left ^= std::bit_floor(left))
    least = std::min(least, post_.outbox(std::bit_width(left) - 1, channel).head.load());
  known_heads_[channel] = least;
  return position < least;
}

bool Courier::is_next_in_line() {
  const uint32_t progress = hand_overs_.progress.load();
  if (hand_overs_.done.load() >= post_.bells().comes_after.load()) return true;
  const timespec nap{0, kNapNs};
  host_.call(SYS_futex,
             {address_of(&hand_overs_.progress), FUTEX_WAIT, progress, address_of(&nap)});
  return false;
}

// The next parcel then arrives from the replicas' cores while the kernel works on this one.
void Courier::fetch_ahead(uint32_t voters, uint32_t channel, uint64_t position) const {
  constexpr uint64_t kMostBytes = 8 * broker::kCacheLine;
  const uint64_t end = std::min(known_heads_[channel], position + kMostBytes);
  for (const uint32_t replica : broker::Bits{voters}) {
    for (uint64_t line = position; line < end; line += broker::kCacheLine)
      __builtin_prefetch(post_.outbox(replica, channel).at(line));
  }
}

Courier::Agreement Courier::copy_agreed(uint32_t voters, uint32_t channel, uint64_t position) {
  const std::byte* first = post_.outbox(std::countr_zero(voters), channel).at(position);
  copy_once(&label_, first, sizeof label_);
  const uint64_t size = is_sound(label_) ? label_.body_bytes() : 0;
  copy_once(body_.data(), first + sizeof label_, size);

  uint32_t dissenters = 0;
  Agreement agreement = Agreement::Whole;
  for (const uint32_t replica : broker::Bits{voters & (voters - 1)}) {
    const std::byte* other = post_.outbox(replica, channel).at(position);
    if (are_equal(&label_, other, sizeof label_) &&
        are_equal(body_.data(), other + sizeof label_, size))
      continue;
    agreement = Agreement::LeftToLockstep;
    Label others_label;
    copy_once(&others_label, other, sizeof others_label);
    if (!may_differ(label_, others_label)) dissenters |= 1U << replica;
  }
  if (dissenters == 0 && is_sound(label_)) return agreement;
  host_.report(dissenters != 0 ? Report::Dissent : Report::Nonsense, {dissenters});
  return Agreement::None;
}

void Courier::announce(uint32_t channel, uint64_t position) {
  broker::Ledger::Channel& own = ledger_.channels[channel];
  const broker::Bells::Channel& leader = post_.bells().channels[channel];
  own.delivered.store(position);
  const broker::HandOver batch = post_.bells().handed_over.load();
  if (batch.place == broker::HandOver::place_of(position) && hand_overs_.finish(batch.number))
    host_.call(SYS_futex, {address_of(&hand_overs_.progress), FUTEX_WAKE, INT32_MAX});
  if (!leader.is_leader_asleep.load() || leader.awaited.load() > position) return;
  own.progress.fetch_add(1);
  host_.call(SYS_futex, {address_of(&own.progress), FUTEX_WAKE, 1});
}

}  // namespace tandem::courier
