#include "ghumvee/core/space/layout.h"

#include <algorithm>

#include "broker/hidden_layout.h"
#include "ghumvee/platform/base/random.h"

namespace tandem::space {
namespace {

using broker::kGiB;
using broker::kPageBytes;
using broker::kPortableWindow;

constexpr uint64_t kSlack = 64 * kGiB;  // Each area moves by up to this much.
constexpr uint64_t kStackRoom = 16 * kGiB;
constexpr uint64_t kLargeReservation = 256 * kGiB;
constexpr uint64_t kLowestHint = 0x10000;  // The usual mmap_min_addr.

constexpr Span kCodeSlots{kPortableWindow.start + broker::kCodeZone.start, broker::kCodeZone.size};
constexpr Span kDataFiles{kPortableWindow.start + broker::kDataFileZone.start,
                          broker::kDataFileZone.size};
constexpr uint64_t kBottom = kCodeSlots.end();
constexpr uint64_t kUsualEnd = kPortableWindow.start + broker::kWindowBytes;
// A slot's start is left to stubs, and its end to the shift.
constexpr uint64_t kRoomForStubs = 4 * broker::kMiB;
constexpr uint64_t kUsableSlotBytes = broker::kCodeSlotBytes - broker::kShiftPages * kPageBytes;

}  // namespace

Layout::Layout()
    : executable_start(kBottom + kGiB + random_pages(kSlack)),
      stack_top(kUsualEnd - kGiB - random_pages(kSlack)),
      mappings_top(stack_top - kStackRoom - random_pages(kSlack)),
      common_top(kCommonZone.end() - kSlack - kStackRoom - random_pages(kSlack)),
      // The last GiB is for stubs, since such a file may turn out to be code.
      files_top(kDataFiles.end() - kGiB - random_pages(kGiB)) {}

void Layout::make_data_common() {
  has_common_data = true;
  stack_top = kCommonZone.end() - random_pages(kSlack);
}

void Layout::use_extra_room(uint64_t bytes) {
  if (bytes != 0) extra_room = {kUsualEnd, bytes - kGiB - random_pages(kSlack)};
}

void Layout::keep_free(Span span) {
  if (span.size == 0) return;
  regions.add({span});
  executable_start += span.end() - kBottom;
}

void Layout::start_heap_after(uint64_t program_end) {
  const uint64_t floor = has_common_data ? kCommonZone.start + random_pages(kSlack)
                                         : std::max(executable_start, program_end);
  heap_end = heap_start = floor + kPageBytes + random_pages(32 * broker::kMiB);
}

std::optional<uint64_t> Layout::place_data(uint64_t size, uint64_t alignment) const {
  if (!has_common_data) {
    std::optional<uint64_t> start = place(size, alignment);
    if (!start) start = regions.find_room(extra_room, size, alignment);
    if (start || size < kLargeReservation) return start;
  }
  return regions.find_room({kCommonZone.start, common_top - kCommonZone.start}, size, alignment);
}

std::optional<uint64_t> Layout::place_file(uint64_t size, uint64_t alignment) const {
  const std::optional<uint64_t> start =
      regions.find_room({kDataFiles.start, files_top - kDataFiles.start}, size, alignment);
  return start && !has_common_data ? start : place_data(size, alignment);
}

std::optional<uint64_t> Layout::place(uint64_t size, uint64_t alignment) const {
  return regions.find_room({kBottom, mappings_top - kBottom}, size, alignment);
}

std::optional<uint64_t> Layout::place_shuffled(uint64_t size) const {
  constexpr uint64_t kSlots = kCodeSlots.size / broker::kCodeSlotBytes;
  if (size >= kUsableSlotBytes - kRoomForStubs) return std::nullopt;
  const uint64_t first = random_below(kSlots);
  for (uint64_t slot = first; slot < first + kSlots; ++slot) {
    const uint64_t start = kCodeSlots.start + slot % kSlots * broker::kCodeSlotBytes;
    // The stubs of an object that is gone may stay, and serve the next one.
    if (!regions.is_free({start + kRoomForStubs, kUsableSlotBytes - kRoomForStubs})) continue;
    return start + kRoomForStubs + random_pages(kUsableSlotBytes - kRoomForStubs - size);
  }
  return std::nullopt;
}

// Go's runtime lays out its tables by the high bits of its heap's address, so its hints below the
// windows must hold, though that memory is then the same in every replica.
bool Layout::honours(Span hint, bool is_executable) const {
  const bool is_in_window = kPortableWindow.contains(hint.start);
  if (is_executable && !is_in_window) return false;
  Span room{kLowestHint, broker::kHiddenZone.start - kLowestHint};
  if (is_in_window) room = {kBottom, mappings_top - kBottom};
  if (kDataFiles.contains(hint.start)) room = {kDataFiles.start, files_top - kDataFiles.start};
  return room.contains(hint.start) && hint.size <= room.end() - hint.start && regions.is_free(hint);
}

bool Layout::has_shared_memory() const {
  return regions.has({0, ~uint64_t{0}}, Sharing::Anonymous);
}

Span reach_of(Span code) {
  if (kCodeSlots.contains(code.start)) {
    return {broker::align_down(code.start, broker::kCodeSlotBytes), kUsableSlotBytes};
  }
  const uint64_t lowest = kDataFiles.contains(code.start)        ? kDataFiles.start
                          : kPortableWindow.contains(code.start) ? kBottom
                                                                 : kLowestHint;
  const uint64_t start = std::max(code.end(), lowest + kGiB) - kGiB;
  return {start, code.start + kGiB - start};
}

std::optional<uint64_t> Layout::place_stubs(Span code, uint64_t size) const {
  const Span reach = reach_of(code);
  if (kCodeSlots.contains(code.start)) {
    return regions.find_room({reach.start, kRoomForStubs}, size, kPageBytes);
  }
  // Below the code if possible, since a heap may grow above it.
  const auto below = regions.find_room({reach.start, code.start - reach.start}, size, kPageBytes);
  return below ? below : regions.find_room(reach, size, kPageBytes);
}

}  // namespace tandem::space
