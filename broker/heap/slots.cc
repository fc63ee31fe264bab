#include "broker/heap/slots.h"

namespace tandem::broker::heap {
namespace {

// Each request costs a stop, so a class grows by its own size, within these bounds.
constexpr uint32_t kLeastGrowthBytes = 256 * kKiB;
constexpr uint32_t kMostGrowthBytes = 16 * kMiB;

bool ask(Request request, uint64_t what, uint32_t from = 0, uint32_t to = 0) {
  return heap_request(static_cast<uint64_t>(request), what, from, to) == 0;
}

uint64_t bit_for(uint32_t slot) { return uint64_t{1} << (slot % 64); }

}  // namespace

Place Slots::find(uint64_t address) const {
  const Place place = place_at(address - base_);
  return place && place.slab < control_.classes[place.size_class].slabs ? place : Place{};
}

[[gnu::noinline]] bool Slots::add_slab(uint32_t size_class) {
  Control::Class& state = control_.classes[size_class];
  if (state.slabs == state.mapped_slabs) {
    const Shape& shape = kShapes[size_class];
    const uint32_t bytes =
        std::clamp(state.slabs * shape.slab_bytes, kLeastGrowthBytes, kMostGrowthBytes);
    const uint32_t wanted = state.slabs + std::max(bytes / shape.slab_bytes, 1U);
    state.cannot_grow = state.cannot_grow || !ask(Request::Grow, size_class, state.slabs, wanted);
    if (state.cannot_grow) return false;
    state.mapped_slabs = wanted;
  }
  state.first_with_room = ++state.slabs;
  return true;
}

// The first free one from a random slot on.
uint32_t Slots::draw_slot(const Slab& slab, uint32_t slots) {
  uint64_t& random = control_.settings.random;
  random = random * 6364136223846793005U + 1442695040888963407U;
  for (auto slot = static_cast<uint32_t>((random >> 32U) * slots >> 32U);;) {
    const auto skipped = static_cast<uint32_t>(std::countr_one(slab.taken[slot / 64] >> slot % 64));
    if (skipped == 0) return slot;
    slot = slot + skipped < slots ? slot + skipped : 0;
  }
}

Place Slots::take(uint32_t size_class) {
  Control::Class& state = control_.classes[size_class];
  if (state.first_with_room == 0 && !add_slab(size_class)) return {};
  Place place{size_class, state.first_with_room - 1};
  Slab& slab = at<Slab>(place.record_offset());
  place.slot = draw_slot(slab, place.shape().slots);
  slab.taken[place.slot / 64] |= bit_for(place.slot);
  if (slab.is_spare) control_.spare_bytes -= place.shape().slab_bytes;
  slab.is_spare = false;
  if (++slab.count == place.shape().slots) state.first_with_room = slab.next_with_room;
  return place;
}

// Even a block that is larger than the whole quarantine stays until the next is freed.
void Slots::hold_back(Place place) {
  const uint64_t capacity = control_.settings.most_held_blocks();
  control_.held_bytes += place.shape().slot_bytes;
  while (control_.held_count == capacity ||
         (control_.held_count != 0 && control_.held_bytes > control_.settings.most_held_bytes()))
    release_oldest();
  uint64_t position = control_.oldest_held + control_.held_count++;
  if (position >= capacity) position -= capacity;
  at<uint64_t>(kQuarantine + position * sizeof(uint64_t)) = place.slot_offset();
  if (control_.settings.has_fences) ask(Request::Fence, place.slot_offset());
}

void Slots::release_oldest() {
  const uint64_t offset = at<uint64_t>(kQuarantine + control_.oldest_held * sizeof(uint64_t));
  if (++control_.oldest_held == control_.settings.most_held_blocks()) control_.oldest_held = 0;
  --control_.held_count;
  const Place place = place_at(offset);
  if (!place) __builtin_trap();
  control_.held_bytes -= place.shape().slot_bytes;
  if (control_.settings.has_fences) ask(Request::Unfence, offset);

  // The slot will soon be taken again, and has long left the cache.
  for (const uint64_t soon : {place.block_offset(), offset, offset + place.shape().slot_bytes - 1})
    __builtin_prefetch(&at<char>(soon), 1);

  Slab& slab = at<Slab>(place.record_offset());
  slab.taken[place.slot / 64] &= ~bit_for(place.slot);
  if (slab.count-- == place.shape().slots) {
    Control::Class& state = control_.classes[place.size_class];
    slab.next_with_room = state.first_with_room;
    state.first_with_room = place.slab + 1;
  }
  if (slab.count != 0) return;
  slab.is_spare = true;
  control_.spare_bytes += place.shape().slab_bytes;
  if (control_.spare_bytes > control_.settings.most_spare_bytes()) purge_spares();
}

// Memory that one class has needed once must not be lost to the others.
[[gnu::noinline]] void Slots::purge_spares() {
  for (uint32_t size_class = 1; size_class < kClasses; ++size_class) {
    for (uint32_t next = control_.classes[size_class].first_with_room; next != 0;) {
      Place place{size_class, next - 1};
      Slab& slab = at<Slab>(place.record_offset());
      next = slab.next_with_room;
      if (!slab.is_spare) continue;
      slab.is_spare = false;
      if (!ask(Request::Purge, size_class, place.slab, place.slab + 1)) continue;
      for (; place.slot < place.shape().slots; ++place.slot) block_in(place).state = Block::Unused;
    }
  }
  control_.spare_bytes = 0;
}

}  // namespace tandem::broker::heap
