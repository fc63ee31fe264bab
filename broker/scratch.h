#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "broker/window.h"

namespace tandem::broker {

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// Hands out the memory that one call is staged in.
class Scratch {
 public:
  explicit Scratch(std::span<std::byte> bytes)
      : begin_(bytes.data()), next_(begin_), limit_(begin_ + bytes.size()), end_(limit_) {}

  // Null if there is no room; `needed()` then says how much would do.
  std::byte* take(size_t size) {
    // O_DIRECT wants whole sectors at aligned addresses.
    const uint64_t alignment = size % 512 == 0 && size != 0 ? kPageBytes : 16;
    const size_t padding = align_up(address_of(next_), alignment) - address_of(next_);
    // Never up to the very end, where an empty buffer would be taken for the hole.
    if (padding + size >= static_cast<size_t>(limit_ - next_)) {
      lack(size);
      return nullptr;
    }
    next_ += padding + size;
    return next_ - size;
  }

  template <typename T>
  T* take_array(size_t count) {
    return reinterpret_cast<T*>(take(count * sizeof(T)));
  }

  // Room that ends at the unmapped page. Null if it is taken or too small.
  std::byte* take_last(size_t size) {
    if (limit_ != end_ || size > static_cast<size_t>(limit_ - next_)) return nullptr;
    return limit_ -= size;
  }

  // For content of unknown length: fill some of `rest()`, then `keep` it.
  [[nodiscard]] std::span<std::byte> rest() const { return {next_, limit_}; }
  void keep(size_t size) { next_ += size; }

  void lack(size_t size) { needed_ = 2 * static_cast<size_t>(end_ - begin_) + size; }
  [[nodiscard]] size_t needed() const { return needed_; }

  // An address at which the kernel faults.
  [[nodiscard]] std::byte* hole() const { return end_; }

 private:
  std::byte* begin_;
  std::byte* next_;
  std::byte* limit_;
  std::byte* end_;
  size_t needed_ = 0;
};

}  // namespace tandem::broker
