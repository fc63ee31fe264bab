// Copying and comparing without libc or vector registers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tandem::ipmon {

inline uint64_t load_word(const std::byte* from) {
  uint64_t word = 0;
  __builtin_memcpy(&word, from, sizeof word);
  return word;
}

// `rep movsb` takes a while to start, and most pieces are a few words.
inline void copy_bytes(std::byte* to, const std::byte* from, size_t size) {
  if (size > 64 || size % 8 != 0) {
    __builtin_memcpy(to, from, size);
    return;
  }
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = load_word(from + at);
    asm("" : "+r"(word));  // Keeps the compiler from turning the loop back into memcpy.
    __builtin_memcpy(to + at, &word, sizeof word);
  }
}

inline bool equal_bytes(const std::byte* left, const std::byte* right, size_t size) {
  uint64_t difference = 0;
  size_t at = 0;
#pragma GCC unroll 4
  for (; at + 8 <= size; at += 8) difference |= load_word(left + at) ^ load_word(right + at);
  for (; at < size; ++at) difference |= static_cast<uint8_t>(left[at] ^ right[at]);
  return difference == 0;
}

}  // namespace tandem::ipmon
