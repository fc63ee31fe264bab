// The ways in which output can hold an address of a replica's window.
#pragma once

#include <array>
#include <span>

#include "broker/window.h"

namespace tandem::broker {

// What to do about output that differs only by an address.
enum class Masking : uint8_t { Off, InLogs, Everywhere };

// In what the replicas' writes to one descriptor may differ.
enum class Leeway : uint8_t { Unknown, None, Addresses, OwnPipe, AnyBytes };

// Not below 16 for anything but a hexadecimal digit.
constexpr uint64_t digit_of(std::byte byte) {
  const auto letter = static_cast<uint8_t>(byte);
  const uint8_t decimal = letter - '0';
  return decimal < 10 ? decimal : static_cast<uint8_t>((letter | 0x20U) - 'a') + 10U;
}

struct Spelling {
  // 0 unless the bytes are a number in this spelling.
  [[nodiscard]] constexpr uint64_t read(const std::byte* bytes) const {
    uint64_t value = 0;
    for (size_t at = 0; at < size; ++at) {
      const uint64_t digit =
          base == 256 ? static_cast<uint8_t>(bytes[size - 1 - at]) : digit_of(bytes[at]);
      if (digit >= base) return 0;
      value = value * base + digit;
    }
    return value;
  }

  size_t size;
  uint64_t base;
  std::byte mask;
};

inline constexpr Spelling kHexadecimal{12, 16, std::byte{'x'}};
inline constexpr Spelling kDecimal{15, 10, std::byte{'x'}};
inline constexpr Spelling kRaw{8, 256, std::byte{0}};
inline constexpr std::array kSpellings{kHexadecimal, kDecimal, kRaw};

// The leader runs this on every line of a log, so it passes over most bytes.
constexpr bool spells_address(std::span<const std::byte> bytes, Window window) {
  const auto ends_at = [&](const Spelling& spelling, size_t end) {
    return end >= spelling.size && end <= bytes.size() &&
           window.span().contains(spelling.read(&bytes[end - spelling.size]));
  };
  for (size_t end = kHexadecimal.size; end <= bytes.size();) {
    size_t digits = 0;
    while (digits < kHexadecimal.size && digit_of(bytes[end - digits - 1]) < 16) ++digits;
    if (digits == kHexadecimal.size && (ends_at(kHexadecimal, end) || ends_at(kDecimal, end)))
      return true;
    end += digits == kHexadecimal.size ? 1 : kHexadecimal.size - digits;
  }
  // A raw address ends with a byte that is not zero, and then two that are.
  for (size_t at = kRaw.size - 2; at < bytes.size(); at += 2) {
    if (bytes[at] != std::byte{0} || (bytes[at - 1] | bytes[at - 2]) == std::byte{0}) continue;
    if (ends_at(kRaw, at + 1) || ends_at(kRaw, at + 2)) return true;
  }
  return false;
}

// Serialisers such as Python's pickle leave out an address's two bytes of zeros. Much text would
// then pass for one, so this takes only those within 4 GiB or so of a given one.
constexpr bool has_short_address_near(std::span<const std::byte> bytes, uint64_t near) {
  constexpr size_t kMostSearched = 16 << 10;
  if (bytes.size() > kMostSearched) return false;
  for (size_t at = 5; at < bytes.size(); ++at) {
    const uint64_t top =
        static_cast<uint64_t>(bytes[at]) << 8U | static_cast<uint64_t>(bytes[at - 1]);
    if (top - (near >> 32U) + 1 <= 2) return true;
  }
  return false;
}

}  // namespace tandem::broker
