#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tandem::broker {

// One bit for each hash, so it may hold more than were added.
template <size_t kWords>
class HashSet {
 public:
  [[nodiscard]] bool has(uint16_t hash) const { return (words_[word(hash)] & bit(hash)) != 0; }
  void add(uint16_t hash) { words_[word(hash)] |= bit(hash); }
  void remove(uint16_t hash) { words_[word(hash)] &= ~bit(hash); }

 private:
  static constexpr size_t word(uint16_t hash) { return hash / 64 % kWords; }
  static constexpr uint64_t bit(uint16_t hash) { return uint64_t{1} << hash % 64; }

  std::array<uint64_t, kWords> words_;
};

// This one is cheap to copy and to empty.
using SmallSet = HashSet<16>;
// In this one no two hashes share a bit.
using FileSet = HashSet<1024>;

}  // namespace tandem::broker
