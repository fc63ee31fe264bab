// Hands out the slots of a follower's heap in random order, and takes them back late.
#pragma once

#include "broker/heap_layout.h"

// Returns 0 if ghumvee has done it.
extern "C" int64_t heap_request(uint64_t request, uint64_t what, uint64_t from, uint64_t to);

namespace tandem::broker::heap {

// Only the task that has the turn runs, and it keeps the turn in here, so there is no lock.
class Slots {
 public:
  explicit Slots(uint64_t base) : base_(base), control_(at<Control>(kControl)) {}

  [[nodiscard]] Control& control() const { return control_; }
  [[nodiscard]] uint64_t address_of(Place place) const { return base_ + place.slot_offset(); }
  [[nodiscard]] Block& block_in(Place place) const { return at<Block>(place.block_offset()); }
  // None if the address is not this heap's.
  [[nodiscard]] Place find(uint64_t address) const;

  // None if the class has no more room.
  Place take(uint32_t size_class);
  // The slot is taken again only when the quarantine has filled up behind it.
  void hold_back(Place place);

 private:
  template <typename T>
  [[nodiscard]] T& at(uint64_t offset) const {
    return *reinterpret_cast<T*>(base_ + offset);
  }

  bool add_slab(uint32_t size_class);
  uint32_t draw_slot(const Slab& slab, uint32_t slots);
  void release_oldest();
  void purge_spares();

  uint64_t base_;
  Control& control_;
};

}  // namespace tandem::broker::heap
