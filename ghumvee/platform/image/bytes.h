// Numbers inside byte strings, at any alignment.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace tandem::image {

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

// Zero if the value does not lie wholly inside.
template <typename Value>
Value load(ByteView bytes, uint64_t offset) {
  Value value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, &bytes[offset], sizeof value);
  }
  return value;
}

// False if the value does not fit.
template <typename Value>
bool store(std::span<uint8_t> bytes, uint64_t offset, const Value& value) {
  if (offset > bytes.size() || sizeof value > bytes.size() - offset) return false;
  std::memcpy(&bytes[offset], &value, sizeof value);
  return true;
}

}  // namespace tandem::image
