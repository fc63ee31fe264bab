// A quick search through megabytes of code.
#pragma once

#include <emmintrin.h>

#include <algorithm>
#include <array>
#include <bit>

#include "ghumvee/platform/image/bytes.h"

namespace tandem::image {

using Lanes = uint8_t __attribute__((vector_size(16)));

// Calls `visit` with each offset at which `matches` accepts a byte and the next one. A zero follows
// the last byte.
template <typename Matcher, typename Visitor>
void search_pairs(ByteView bytes, Matcher matches, Visitor visit) {
  constexpr size_t kBlockBytes = 4 * sizeof(Lanes);
  std::array<uint8_t, kBlockBytes + 1> last_block{};
  for (size_t block = 0; block < bytes.size(); block += kBlockBytes) {
    const uint8_t* start = &bytes[block];
    if (bytes.size() - block <= kBlockBytes) {
      std::ranges::copy(bytes.subspan(block), last_block.begin());
      start = last_block.data();
    }
    uint64_t hits = 0;
#pragma GCC unroll 4
    for (size_t lane = 0; lane < kBlockBytes; lane += sizeof(Lanes)) {
      Lanes first;
      Lanes second;
      std::memcpy(&first, start + lane, sizeof first);
      std::memcpy(&second, start + lane + 1, sizeof second);
      const uint64_t mask = _mm_movemask_epi8(std::bit_cast<__m128i>(matches(first, second)));
      hits |= mask << lane;
    }
    for (; hits != 0; hits &= hits - 1) {
      const size_t offset = block + std::countr_zero(hits);
      if (offset < bytes.size()) visit(offset);
    }
  }
}

}  // namespace tandem::image
