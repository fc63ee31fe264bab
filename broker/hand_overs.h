// Each process of a domain has a courier of its own, yet their output must leave in the order of
// the turn. A leader that gives up the turn with open promises *hands them over*: they get the next
// number, and the couriers of the others wait until that number is done.
#pragma once

#include <atomic>
#include <cstdint>

#include "broker/hash_set.h"
#include "broker/record.h"
#include "broker/window.h"

namespace tandem::broker {

// The couriers map this page too. Whoever abuses it can only delay agreed output, or reorder it
// between processes.
struct alignas(kPageBytes) HandOvers {
  // True if that was news, for which those who wait on `progress` are then to be woken.
  bool finish(uint64_t number) {
    for (uint64_t known = done.load(); known < number;) {
      if (!done.compare_exchange_weak(known, number)) continue;
      progress.fetch_add(1);
      return true;
    }
    return false;
  }

  std::atomic<uint64_t> done;
  std::atomic<uint32_t> progress;  // A futex.

  // Only the holder of the turn uses the rest.
  uint64_t latest;
  SmallSet appended_files;  // By all that are not done.
  bool are_off;             // Each leader waits for its courier instead.
};

// What one process has handed over last. It fits one word, so that the courier reads it whole.
struct HandOver {
  // No outbox holds so many parcels that two of them would have the same.
  static constexpr uint16_t place_of(uint64_t position) { return position / kParcelAlignment; }

  uint64_t number : 48;
  uint64_t place : 16;  // Of the end of its last parcel.
};

}  // namespace tandem::broker
