#include "ghumvee/space/layout.h"

#include "broker/hidden_layout.h"
#include "ghumvee/base/random.h"
#include "ghumvee/space/replica.h"

namespace tandem::space {
namespace {

using broker::kGiB;
using broker::kPageBytes;
using broker::kPortableWindow;

constexpr uint64_t kSlack = 64 * kGiB;  // Each area moves by up to this much.
constexpr uint64_t kStackRoom = 16 * kGiB;
constexpr uint64_t kLowestHint = 0x10000;  // The usual mmap_min_addr.

}  // namespace

Layout::Layout()
    : executable_start(kPortableWindow.start + 4 * kGiB + random_pages(kSlack)),
      stack_top(kPortableWindow.end() - kGiB - random_pages(kSlack)),
      mappings_top(stack_top - kStackRoom - random_pages(kSlack)) {}

std::optional<uint64_t> Layout::place(uint64_t size, uint64_t alignment) const {
  const uint64_t bottom = kPortableWindow.start + broker::kMonitorWindowBytes;
  return regions.find_room({bottom, mappings_top - bottom}, size, alignment);
}

// Go's runtime lays out its tables by the high bits of its heap's address, so its hints below the
// windows must hold, though that memory is then the same in every replica.
bool Layout::honours(Span hint, bool is_executable) const {
  const uint64_t bottom = kPortableWindow.start + broker::kMonitorWindowBytes;
  const Span room = kPortableWindow.contains(hint.start) ? Span{bottom, mappings_top - bottom}
                    : is_executable                      ? Span{}
                                    : Span{kLowestHint, broker::kHiddenZone.start - kLowestHint};
  return room.contains(hint.start) && hint.size <= room.end() - hint.start && regions.is_free(hint);
}

bool Layout::has_shared_memory() const {
  return regions.has({0, ~uint64_t{0}}, Sharing::Anonymous);
}

uint64_t draw_heap_gap() { return kPageBytes + random_pages(32 * broker::kMiB); }

}  // namespace tandem::space
