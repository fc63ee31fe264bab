#include "ipmon/stream/turn.h"

#include <utility>

namespace tandem::ipmon {
namespace {

using broker::turn::kContended;
using broker::turn::kHolder;
using broker::turn::kInKernel;
using broker::turn::kOffered;

constexpr uint64_t kSliceMs = 2;
// One of the waiting tasks watches for a holder that is stuck. If all did, their timeouts would
// cost more than the program's work, and each would lose its place in the kernel's queue.
constexpr long kWatchersPatienceNs = 3'000'000;
// This matters only if the watcher is killed. It must be longer than any queue takes to move on.
constexpr long kPatienceNs = 900'000'000;

}  // namespace

void Turn::release(bool offer) {
  uint32_t word = word_.load();
  while (!word_.compare_exchange_weak(word, offer && (word & kContended) != 0 ? kOffered : 0)) {
  }
  if ((word & kContended) == 0 || context_.wake(word_)) return;
  word = kOffered;
  context_.domain.turn_since = ticks();
  word_.compare_exchange_strong(word, 0);  // Nobody was waiting after all.
}

// A task's id changes during a wait if its process joins another domain, so neither this nor the
// wait keeps a copy of it.
void Turn::take_again() {
  const auto& me = context_.task.id;
  uint32_t word = word_.load();
  while ((word & kHolder) == me) {
    if ((word & kInKernel) == 0 || word_.compare_exchange_weak(word, word & ~kInKernel)) return;
  }
  if (word != 0 || !word_.compare_exchange_strong(word, me)) wait_for_it();
  // A task that comes straight back has no new slice, or it could keep the others out for ever.
  if (std::exchange(context_.domain.last_holder, me) != me) context_.domain.turn_since = ticks();
}

void Turn::wait_for_it() {
  uint32_t waited = 0;  // kContended from then on, since others may be asleep too.
  bool holder_is_stuck = false;
  const auto& me = context_.task.id;
  std::atomic<uint32_t>& watcher = context_.domain.turn_watcher;
  std::atomic<uint32_t>& sleepers = context_.domain.turn_sleepers;
  watcher.store(me);
  for (;;) {
    uint32_t word = word_.load();
    const bool is_free = (word & kHolder) == 0 && ((word & kOffered) == 0 || waited != 0);
    if (is_free || (holder_is_stuck && (word & kInKernel) != 0)) {
      if (word_.compare_exchange_strong(word, me | waited | (word & kContended))) break;
      continue;
    }
    if ((word & kContended) == 0 && !word_.compare_exchange_strong(word, word | kContended))
      continue;
    const uint64_t head = context_.domain.head.load();
    uint32_t other = 0;
    const bool watches = watcher.compare_exchange_strong(other, me) || other == me;
    if (!watches) sleepers.fetch_add(1);
    holder_is_stuck =
        context_.wait(word_, word | kContended, watches ? kWatchersPatienceNs : kPatienceNs) &&
        context_.domain.head.load() == head;
    if (!watches) sleepers.fetch_sub(1);
    if (holder_is_stuck) context_.domain.turn_timeouts.fetch_add(1);
    waited = kContended;
  }
  uint32_t own = me;
  if (watcher.compare_exchange_strong(own, 0) && sleepers.load() != 0) context_.wake(word_);
}

bool Turn::is_wanted() const { return (word_.load(std::memory_order_relaxed) & kContended) != 0; }

bool Turn::slice_is_over(uint64_t now) const {
  return is_wanted() && now - context_.domain.turn_since > kSliceMs * context_.process.ticks.per_ms;
}

}  // namespace tandem::ipmon
