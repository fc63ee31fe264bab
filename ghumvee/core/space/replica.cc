#include "ghumvee/core/space/replica.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "broker/hidden_layout.h"
#include "ghumvee/platform/base/random.h"

namespace tandem::space {
namespace {

// Allocators trim to an alignment and hash low bits, and CPython's arena tree splits addresses at
// bit 34. All of that goes the same way in windows that lie a multiple of this apart.
constexpr uint64_t kWindowStep = 1ULL << 34U;

// Each is pushed up by those below it, so that none overlap.
std::vector<uint64_t> draw_bases(size_t count, uint64_t size, broker::Span zone) {
  if (count * size >= zone.size) {
    throw Error(fmt::format("{} windows of {} TiB do not fit: together they must be below {} TiB",
                            count, size / broker::kWindowBytes, zone.size / broker::kWindowBytes));
  }
  std::vector<uint64_t> bases(count);
  for (uint64_t& base : bases)
    base = zone.start + random_below((zone.size - count * size) / kWindowStep) * kWindowStep;
  std::ranges::sort(bases);
  for (size_t below = 0; below < count; ++below) bases[below] += below * size;
  std::ranges::shuffle(bases, std::mt19937_64(random_word()));
  return bases;
}

}  // namespace

std::vector<Replica> draw_replicas(int count, int tebibytes, broker::Span zone) {
  constexpr uint64_t kQuarter = broker::kMonitorWindowBytes / 4;
  const uint64_t ipmon_offset = random_pages(kQuarter);
  const uint64_t cells_offset = 2 * kQuarter + random_pages(kQuarter);

  const auto seed = static_cast<uint32_t>(random_word());

  std::vector<Replica> replicas;
  for (const uint64_t base : draw_bases(count, tebibytes * broker::kWindowBytes, zone)) {
    const auto index = static_cast<uint16_t>(replicas.size());
    const broker::Window window{base, seed, index, static_cast<uint8_t>(tebibytes - 1)};
    replicas.push_back({index, window, random_word(), random_word(), base + ipmon_offset,
                        base + cells_offset, UniqueFd()});
  }
  return replicas;
}

}  // namespace tandem::space
