#include "broker/heap/blocks.h"

#include <cstring>

namespace tandem::broker::heap {
namespace {

// A program may align a part of a block to a page by hand, and name that in a call. So a block with
// room for that lies at the same place in its page as the stock block.
constexpr uint64_t kRoomForAlignedPage = 2 * kPageBytes - 16;
constexpr uint64_t kEveryByte = 0x0101'0101'0101'0101;

uint64_t word_at(uint64_t address) {
  uint64_t word = 0;
  std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
  return word;
}

void put_word(uint64_t address, uint64_t word) {
  std::memcpy(reinterpret_cast<void*>(address), &word, sizeof word);
}

bool is_blank(uint64_t page) {
  for (uint64_t at = page; at < page + kPageBytes; at += sizeof(uint64_t)) {
    if (word_at(at) != 0) return false;
  }
  return true;
}

// Whole pages of zeros stay as they are: to write to them would take memory that the leader may
// never use, and they hold nothing that could leak.
void wipe(uint64_t start, uint64_t end, uint8_t value) {
  constexpr uint64_t kShort = 256;  // Up to here a loop is faster than `rep stosb`.
  if (start % sizeof(uint64_t) == end % sizeof(uint64_t) && end - start <= kShort) {
    for (; start < end; start += sizeof(uint64_t)) put_word(start, value * kEveryByte);
  }
  while (start < end) {
    const uint64_t size = std::min(end, align_up(start + 1, kPageBytes)) - start;
    if (size != kPageBytes || !is_blank(start))
      std::memset(reinterpret_cast<void*>(start), value, size);
    start += size;
  }
}

}  // namespace

uint32_t Blocks::note_site() {
  constexpr uint32_t kMostProbes = 8;
  auto& sites = slots_.control().sites;
  const auto hash = static_cast<uint32_t>(site_ * 0x9e37'79b9'7f4a'7c15 >> 40U);
  for (uint32_t probe = 0; probe < kMostProbes; ++probe) {
    const uint32_t position = (hash + probe) % sites.size();
    if (position == 0 || (sites[position] != site_ && sites[position] != 0)) continue;
    sites[position] = site_;
    return position;
  }
  return 0;
}

std::optional<Misuse> Blocks::check(Place place, uint64_t address) const {
  const Block& block = in(place);
  if (block.state == Block::Unused || address != start_of(place)) return Misuse::InvalidFree;
  if (block.state == Block::Freed) return Misuse::DoubleFree;
  const uint64_t guard = filler() * kEveryByte;
  if (word_at(address + block.back_guard()) != guard || word_at(address + block.usable) != guard)
    return Misuse::Overflow;
  if (word_at(address - 8) != guard || word_at(address - kFrontGuardBytes) != guard)
    return Misuse::Underflow;
  return std::nullopt;
}

uint64_t Blocks::make(Wish wish, Stock stock) {
  const uint64_t alignment =
      stock.usable >= kRoomForAlignedPage
          ? kPageBytes
          : std::bit_ceil(std::max<uint64_t>(wish.alignment, kFrontGuardBytes));
  uint64_t needed = alignment + stock.usable + kBackGuardBytes;
  const bool has_fences = slots_.control().settings.has_fences;
  if (has_fences) needed = std::bit_ceil(std::max(needed, kPageBytes));
  const uint32_t size_class = class_for(needed);
  const auto place = size_class < kClasses ? slots_.take(size_class) : Place{};
  if (!place) return stock.address;

  const uint64_t slot = slots_.address_of(place);
  const uint64_t earliest = slot + kFrontGuardBytes;
  const uint64_t start = earliest + (align_down(stock.address, 16) - earliest) % alignment;
  const uint64_t end = start + stock.usable;
  Block& block = slots_.block_in(place);
  const bool is_fresh = block.state == Block::Unused;
  block = {.stock_words = stock.address / 8,
           .offset_units = (start - slot) / 16,
           .allocated_at = note_site(),
           .size = wish.size,
           .usable = stock.usable,
           .state = Block::Live,
           .is_marked = 1,
           .is_zeroed = wish.is_zeroed,
           .freed_at = 0};

  // A slot that has been used was filled when it was freed. Fences are for finding a bug at any
  // cost, so with them no byte round a block is left as zero.
  if (has_fences) std::memset(reinterpret_cast<void*>(slot), filler(), place.shape().slot_bytes);
  if (wish.is_zeroed && (!is_fresh || has_fences)) wipe(start, end, 0);
  if (!wish.is_zeroed && is_fresh)
    std::memset(reinterpret_cast<void*>(start), filler(), std::min(stock.usable, kPageBytes));
  for (const uint64_t at : {start - kFrontGuardBytes, start - 8, start + wish.size, end})
    put_word(at, filler() * kEveryByte);
  return start;
}

bool Blocks::resize(Place place, Wish wish, uint64_t usable) {
  Block& block = slots_.block_in(place);
  const uint64_t needed = block.offset() + usable + kBackGuardBytes;
  const uint64_t room = place.shape().slot_bytes;
  if (needed > room || (usable < block.usable && 2 * needed < room)) return false;
  const uint64_t start = start_of(place);
  const uint64_t end = start + block.usable;
  wipe(start + usable, end, filler());
  if (wish.is_zeroed) wipe(end, start + usable, 0);
  for (const uint64_t at : {start + wish.size, start + usable}) put_word(at, filler() * kEveryByte);
  block.is_marked = 1;
  block.is_zeroed = wish.is_zeroed;
  block.size = wish.size;
  block.usable = usable;
  block.allocated_at = note_site();
  return true;
}

void Blocks::open_up(Place place) {
  Block& block = slots_.block_in(place);
  const uint64_t marked = block.back_guard();
  block.is_marked = 0;
  if (block.is_zeroed == 0) return;
  const uint64_t start = start_of(place);
  wipe(start + marked, start + std::min<uint64_t>(marked + sizeof(uint64_t), block.usable), 0);
}

void Blocks::free(Place place) {
  Block& block = slots_.block_in(place);
  wipe(start_of(place), start_of(place) + block.usable, filler());
  block.state = Block::Freed;
  block.freed_at = note_site();
  slots_.hold_back(place);
}

}  // namespace tandem::broker::heap
