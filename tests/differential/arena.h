// The memory that the arguments of a call point into, and what the call has done to it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::differential {

enum class Place : uint8_t { Ample, AtEdge, Cut, ReadOnly, Unmapped, Null };
inline constexpr std::array kPlaceNames{"buffer", "edge", "cut", "read-only", "unmapped", "null"};

// What memory holds that a call has yet to write.
inline constexpr char kBlank = '\xa5';

// Bytes that differ between replicas, as the leftovers of pointers do.
std::string junk(size_t size);

std::span<char> map_memory(size_t size, int protection);

// One buffer after its call. What differs from run to run is taken out of it.
struct Written {
  // Leaves only whether these bytes have been written.
  void blur(size_t offset, size_t size) const;
  // Leaves not even that.
  void forget(size_t offset, size_t size = SIZE_MAX) const;

  std::span<char> bytes;
  std::span<const char> before;
  int64_t result;
};
using Tidy = std::function<void(const Written&)>;

class Arena {
 public:
  static constexpr size_t kMostBytes = 12 << 10;  // Of one buffer.

  Arena();

  void clear();
  // With Place::Cut, memory ends after `present` bytes.
  uint64_t put(std::string_view content, Place place, size_t present = 0, Tidy tidy = {});
  // It is valid, and no call's buffer lies there.
  [[nodiscard]] uint64_t some_address() const;

  void take_picture();
  void restore_picture();
  // Says which bytes have changed since the picture. Addresses are given as offsets.
  std::string changes(int64_t result);

 private:
  static constexpr size_t kEdges = 6;

  struct Buffer {
    size_t offset;
    size_t size;
    Tidy tidy;
  };

  [[nodiscard]] uint64_t address_at(size_t offset) const;
  template <typename Visit>
  void for_each_area(Visit visit) const;
  void make_addresses_relative(size_t start, size_t end);
  void describe(size_t start, size_t end, std::string& text) const;

  std::span<char> memory_;
  std::span<char> before_;
  std::span<char> after_;
  size_t used_ = 0;
  size_t edges_used_ = 0;
  std::vector<Buffer> buffers_;
};

}  // namespace tandem::differential
