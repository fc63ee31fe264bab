#pragma once

#include <sys/random.h>

#include <cstdint>

#include "ghumvee/platform/base/error.h"

namespace tandem {

// From the kernel's generator.
inline uint64_t random_word() {
  uint64_t word = 0;
  checked(getrandom(&word, sizeof word, 0), "draw random bytes");
  return word;
}

// The bias is negligible for the bounds in use, which are far below 2^64.
inline uint64_t random_below(uint64_t bound) { return random_word() % bound; }

inline uint64_t random_pages(uint64_t bytes) { return random_below(bytes) & ~uint64_t{4095}; }

}  // namespace tandem
