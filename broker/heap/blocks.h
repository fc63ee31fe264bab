// The life of a block in a follower's heap: where in its slot it lies, its guards and its filler.
#pragma once

#include <optional>

#include "broker/heap/slots.h"

namespace tandem::broker::heap {

// What the program has asked for.
struct Wish {
  uint64_t size = 0;
  uint64_t alignment : 63 = 0;  // A whole word with the flag, since a copy would wait for a byte.
  uint64_t is_zeroed : 1 = 0;
};

// What its own allocator has given for that.
struct Stock {
  uint64_t address = 0;
  uint64_t usable = 0;
};

class Blocks {
 public:
  // `site` is the return address of the program's call.
  Blocks(uint64_t base, uint64_t site) : slots_(base), site_(site) {}

  static bool can_serve(Wish wish) {
    return wish.size <= kLargestBlock && wish.alignment <= kPageBytes;
  }

  [[nodiscard]] Place find(uint64_t address) const { return slots_.find(address); }
  [[nodiscard]] const Block& in(Place place) const { return slots_.block_in(place); }
  [[nodiscard]] uint64_t start_of(Place place) const {
    return slots_.address_of(place) + in(place).offset();
  }
  // Why the program must not free this address, which lies in that slot.
  [[nodiscard]] std::optional<Misuse> check(Place place, uint64_t address) const;

  // Gives the stock block itself if there is no room.
  uint64_t make(Wish wish, Stock stock);
  // For a program that may go on to use more than it has asked for.
  void open_up(Place place);
  // False if the slot does not suit the new size, and nothing is then changed.
  bool resize(Place place, Wish wish, uint64_t usable);
  void free(Place place);

 private:
  [[nodiscard]] uint8_t filler() const { return slots_.control().settings.filler; }
  uint32_t note_site();

  Slots slots_;
  uint64_t site_;
};

}  // namespace tandem::broker::heap
