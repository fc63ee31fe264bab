#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace tandem::differential {

// The same seed gives the same draws, natively and in every replica.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t below(uint64_t limit) { return engine_() % limit; }
  bool percent(uint64_t chance) { return below(100) < chance; }

  template <typename Choices>
  auto pick(const Choices& choices) {
    return std::begin(choices)[below(std::size(choices))];
  }
  int64_t pick(std::initializer_list<int64_t> choices) { return pick<decltype(choices)>(choices); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tandem::differential
