#include "ghumvee/core/space/replica.h"

#include <algorithm>

#include "broker/hidden_layout.h"
#include "ghumvee/platform/base/random.h"

namespace tandem::space {
namespace {

// Allocators trim to an alignment and hash low bits, and CPython's arena tree splits addresses at
// bit 34. All of that goes the same way in windows that lie a multiple of this apart.
constexpr uint64_t kWindowStep = 1ULL << 34U;

}  // namespace

std::vector<Replica> draw_replicas(int count, broker::Span zone) {
  constexpr uint64_t kQuarter = broker::kMonitorWindowBytes / 4;
  const uint64_t ipmon_offset = random_pages(kQuarter);
  const uint64_t cells_offset = 2 * kQuarter + random_pages(kQuarter);

  const auto seed = static_cast<uint32_t>(random_word());

  std::vector<Replica> replicas;
  while (std::ssize(replicas) < count) {
    const uint64_t steps = (zone.size - broker::kWindowBytes) / kWindowStep;
    const broker::Window window{zone.start + random_below(steps) * kWindowStep, seed,
                                static_cast<uint32_t>(replicas.size())};
    const auto overlaps = [&](const Replica& other) {
      return other.window.span().overlaps(window.span());
    };
    if (std::ranges::any_of(replicas, overlaps)) continue;
    replicas.push_back({static_cast<uint32_t>(replicas.size()), window, random_word(),
                        random_word(), window.base + ipmon_offset, window.base + cells_offset,
                        UniqueFd()});
  }
  return replicas;
}

}  // namespace tandem::space
