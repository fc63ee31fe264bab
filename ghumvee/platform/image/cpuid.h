#pragma once

#include <array>
#include <cstdint>

namespace tandem::image {

struct CpuidAnswer {
  [[nodiscard]] std::array<uint32_t, 4> words() const { return {eax, ebx, ecx, edx}; }

  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
};

// What `cpuid` tells a replica: the same on every core, and without the features whose results
// differ from one replica to the next.
CpuidAnswer replicated_cpuid(uint32_t leaf, uint32_t subleaf);

// The subleaf that `ecx` selects, or 0 for a leaf that has none.
uint32_t subleaf_of(uint32_t leaf, uint32_t ecx);

}  // namespace tandem::image
