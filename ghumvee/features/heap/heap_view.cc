#include "ghumvee/features/heap/heap_view.h"

namespace tandem::heap {

using layout::Block;

HeapView::HeapView(const space::Twin& twin)
    : twin_(twin),
      base_(layout::base_in(twin.replica.window)),
      control_(twin.tracee.memory().load<layout::Control>(base_ + layout::kControl)) {}

std::string HeapView::read(broker::Span span) const {
  std::string bytes(span.size, '\0');
  bytes.resize(twin_.tracee.memory().read(span.start, bytes.data(), span.size));
  return bytes;
}

std::optional<FoundBlock> HeapView::block_at(uint64_t address) const {
  const layout::Place place = layout::place_at(address - base_);
  if (!place) return std::nullopt;
  const auto record = twin_.tracee.memory().load<Block>(base_ + place.block_offset());
  if (record.state == Block::Unused) return std::nullopt;
  return FoundBlock{base_ + place.slot_offset() + record.offset(), record};
}

std::optional<Finding> HeapView::find_damage_in(layout::Place slab) const {
  constexpr uint64_t kMostReadAtOnce = 64 * broker::kKiB;
  const uint64_t first = base_ + slab.slab_offset();
  const std::string bytes =
      read({first, std::min<uint64_t>(slab.shape().slab_bytes, kMostReadAtOnce)});
  const auto holds_only = [&](broker::Span span, std::string_view allowed) {
    const uint64_t at = span.start - first;
    if (at + span.size > bytes.size())
      return read({span.start, std::min(span.size, kMostReadAtOnce)}).find_first_not_of(allowed) ==
             std::string::npos;
    return std::string_view(bytes).substr(at, span.size).find_first_not_of(allowed) ==
           std::string::npos;
  };
  const std::string guard(1, static_cast<char>(filler()));

  std::vector<Block> records(slab.shape().slots);
  twin_.tracee.memory().read(base_ + slab.block_offset(), records.data(),
                             records.size() * sizeof(Block));
  for (layout::Place place = slab; place.slot < records.size(); ++place.slot) {
    const Block& record = records[place.slot];
    if (record.state == Block::Unused) continue;
    const FoundBlock block{base_ + place.slot_offset() + record.offset(), record};
    // An overflow goes on into the blocks that follow, so the first damage tells most.
    if (!holds_only({block.start - layout::kFrontGuardBytes, layout::kFrontGuardBytes}, guard))
      return Finding{Kind::Underflow, block};
    if (!holds_only({block.start + record.back_guard(), layout::kBackGuardBytes}, guard))
      return Finding{Kind::Overflow, block};
    if (block.is_freed() && !holds_only({block.start, record.usable}, guard + '\0'))
      return Finding{Kind::UseAfterFree, block};
  }
  return std::nullopt;
}

std::optional<Finding> HeapView::find_damage() const {
  constexpr uint32_t kMostSlabsOfAClass = 128;
  for (uint32_t size_class = 1; size_class < layout::kClasses; ++size_class) {
    const uint32_t slabs = std::min(control_.classes.at(size_class).slabs, kMostSlabsOfAClass);
    for (uint32_t slab = 0; slab < slabs; ++slab) {
      if (const auto finding = find_damage_in({size_class, slab})) return finding;
    }
  }
  return std::nullopt;
}

}  // namespace tandem::heap
