#include "broker/heap_aliases.h"

#include "broker/heap_layout.h"

namespace tandem::broker::heap {
namespace {

constexpr uint64_t kMostProbes = 16;

template <typename T>
T load_from(ProgramMemory& memory, uint64_t address) {
  T value{};
  memory.read(address, &value, sizeof value);
  return value;
}

// The table holds only addresses of the heap. The block's record says what each stands for, so an
// entry lapses with its block.
uint64_t alias_entry(Window window, uint64_t stock, uint64_t probe) {
  const uint64_t hash = stock * 0x9e37'79b9'7f4a'7c15 >> 32U;
  return base_in(window) + kAliases + (hash + probe) % kAliasCount * sizeof(uint64_t);
}

struct Alias {
  uint64_t stock;
  bool is_live;
};

Alias alias_of(Window window, ProgramMemory& memory, uint64_t address) {
  const uint64_t base = base_in(window);
  const Place place = place_at(address - base);
  const Block block = place ? load_from<Block>(memory, base + place.block_offset()) : Block{};
  if (block.state == Block::Unused) return {address, false};
  const uint64_t start = base + place.slot_offset() + block.offset();
  return {block.stock() + (address - start), block.state == Block::Live};
}

}  // namespace

uint64_t stock_address(Window window, ProgramMemory& memory, uint64_t address) {
  return window.has_own_heap != 0 ? alias_of(window, memory, address).stock : address;
}

uint64_t note_alias(Window window, ProgramMemory& memory, uint64_t address) {
  const Alias alias = alias_of(window, memory, address);
  for (uint64_t probe = 0; alias.is_live && probe < kMostProbes; ++probe) {
    const uint64_t entry = alias_entry(window, alias.stock, probe);
    const auto known = load_from<uint64_t>(memory, entry);
    if (known == address) break;
    if (alias_of(window, memory, known).is_live) continue;
    memory.write(entry, &address, sizeof address);
    break;
  }
  return alias.stock;
}

uint64_t recall_alias(Window window, ProgramMemory& memory, uint64_t stock) {
  for (uint64_t probe = 0; probe < kMostProbes; ++probe) {
    const auto known = load_from<uint64_t>(memory, alias_entry(window, stock, probe));
    if (known == 0) break;
    const Alias alias = alias_of(window, memory, known);
    if (alias.is_live && alias.stock == stock) return known;
  }
  return stock;
}

}  // namespace tandem::broker::heap
