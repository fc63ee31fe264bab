#include "ipmon/parallel/sections.h"

#include <algorithm>
#include <utility>

#include "ipmon/parallel/clocks.h"

namespace tandem::ipmon {
namespace {

bool are_close(uint64_t one, uint64_t other, uint64_t distance) {
  return one - other + distance <= 2 * distance;
}

}  // namespace

bool Sections::is_tangled(uint64_t mutex) const {
  constexpr uint64_t kReach = 4096;
  const broker::ClockTable& table = context_.clock_table();
  const size_t count = std::min<size_t>(table.tangle_count.load(), table.tangles.size());
  return std::ranges::any_of(std::span(table.tangles).first(count), [mutex](const auto& tangle) {
    return are_close(mutex, tangle.load(), kReach);
  });
}

bool Sections::is_in_tangled() const {
  return state_.new_tangle != 0 ||
         std::ranges::any_of(held(), [this](uint64_t mutex) { return is_tangled(mutex); });
}

bool Sections::tell_of_tangle() {
  if (state_.new_tangle == 0) return false;
  broker::ClockTable& table = context_.clock_table();
  table.tangles[table.tangle_count.load() % table.tangles.size()].store(
      std::exchange(state_.new_tangle, 0));
  table.tangle_count.fetch_add(1);
  return true;
}

void Sections::tell_count() const {
  context_.clock_table().clocks[broker::clocks::kPersonal + context_.task.id].mutexes.store(
      state_.mutex_count, std::memory_order_relaxed);
}

void Sections::enter(uint64_t mutex) {
  if (state_.mutex_count == state_.mutexes.size()) return;
  // Mutexes that lie side by side are taken for a program's global locks, not for nodes of a tree.
  const auto is_neighbour = [mutex](uint64_t other) {
    constexpr uint64_t kBareMutexBytes = 64;
    constexpr uint64_t kNear = 2048;
    return are_close(mutex, other, kNear) && !are_close(mutex, other, kBareMutexBytes);
  };
  if (context_.process.leads && std::ranges::any_of(held(), is_neighbour) && !is_tangled(mutex)) {
    state_.new_tangle = mutex;
  }
  state_.mutexes[state_.mutex_count++] = mutex;
  tell_count();
}

void Sections::leave(uint64_t mutex) {
  const auto found = std::ranges::find(held(), mutex);
  if (found == held().end()) return;
  *found = held().back();
  --state_.mutex_count;
  tell_count();
  if (state_.mutex_count != 0) return;
  state_.new_tangle = 0;
  Clocks(context_).release_if_held(broker::clocks::kSections);
}

}  // namespace tandem::ipmon
