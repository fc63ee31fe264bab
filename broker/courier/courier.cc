#include "broker/courier/courier.h"

#include <linux/futex.h>
#include <sys/syscall.h>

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
  return label.action <= broker::Action::Connect && label.task < broker::kMaxTasks &&
         label.body_bytes() <= broker::kMostCarriedBytes &&
         (label.is_promised == 0 || label.can_be_promised());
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
      ledger_(post_.ledger()) {}

void Courier::run() {
  for (uint32_t in_vain = 0;;) {
    if (make_round()) {
      in_vain = 0;
    } else if (label_.is_promised == 0 && in_vain < settings_.spins) {
      // A leader that has waited for one answer is likely to need another soon.
      host_.call(SYS_sched_yield, {});
      ++in_vain;
    } else if (in_vain++ < settings_.spins + kNaps) {
      rest(Rest::Napping);
    } else {
      rest(Rest::Asleep);
      in_vain = settings_.spins;
    }
  }
}

void Courier::rest(Rest how) {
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
  if (wait(address_of(&nap)) && how == Rest::Asleep) wait(0);
  bell.store(Rest::Working);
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
  if (has_lost_data_ || !have_all_sent(voters, channel, position) ||
      !copy_agreed(voters, channel, position)) {
    return false;
  }

  // ghumvee closes the ledger and then looks at this, so it never kills a courier in a call.
  ledger_.is_busy.store(true);
  const bool is_open = ledger_.is_open.load();
  if (is_open) {
    const std::byte* original =
        post_.outbox(std::countr_zero(voters), channel).at(position) + sizeof label_;
    Sender sender(host_, ledger_, label_, settings_.sends_from_copy ? body_.data() : original);
    ledger_.answers[label_.task] = sender.run();
    has_lost_data_ = sender.has_lost_data();
    if (!has_lost_data_) announce(channel, position + label_.stride());
  }
  ledger_.is_busy.store(false, std::memory_order_release);
  return is_open;
}

bool Courier::have_all_sent(uint32_t voters, uint32_t channel, uint64_t position) const {
  // The leader is mostly the first voter and far ahead, and a look at its head would slow it down.
  for (uint32_t left = voters; left != 0; left ^= std::bit_floor(left)) {
    if (post_.outbox(std::bit_width(left) - 1, channel).head.load() <= position) return false;
  }
  return voters != 0;
}

bool Courier::copy_agreed(uint32_t voters, uint32_t channel, uint64_t position) {
  const std::byte* first = post_.outbox(std::countr_zero(voters), channel).at(position);
  copy_once(&label_, first, sizeof label_);
  const uint64_t size = is_sound(label_) ? label_.body_bytes() : 0;
  copy_once(body_.data(), first + sizeof label_, size);

  uint32_t dissenters = 0;
  for (const uint32_t replica : broker::Bits{voters & (voters - 1)}) {
    const std::byte* other = post_.outbox(replica, channel).at(position);
    if (!are_equal(&label_, other, sizeof label_) ||
        !are_equal(body_.data(), other + sizeof label_, size)) {
      dissenters |= 1U << replica;
    }
  }
  if (dissenters == 0 && is_sound(label_)) return true;
  host_.report(dissenters != 0 ? Report::Dissent : Report::Nonsense, {dissenters});
  return false;
}

void Courier::announce(uint32_t channel, uint64_t position) {
  broker::Ledger::Channel& own = ledger_.channels[channel];
  const broker::Bells::Channel& leader = post_.bells().channels[channel];
  own.delivered.store(position);
  if (!leader.is_leader_asleep.load() || leader.awaited.load() > position) return;
  own.progress.fetch_add(1);
  host_.call(SYS_futex, {address_of(&own.progress), FUTEX_WAKE, 1});
}

}  // namespace tandem::courier
