#pragma once

#include <array>
#include <cstdint>

namespace tandem::broker {

// It may hold more than were added.
class HashSet {
 public:
  [[nodiscard]] bool holds(uint16_t hash) const { return (word_for(hash) >> hash % 64 & 1U) != 0; }
  void add(uint16_t hash) { words_[hash / 64 % words_.size()] |= uint64_t{1} << hash % 64; }

 private:
  [[nodiscard]] uint64_t word_for(uint16_t hash) const { return words_[hash / 64 % words_.size()]; }

  std::array<uint64_t, 16> words_;
};

}  // namespace tandem::broker
