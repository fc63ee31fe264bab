// What a follower's heap tells about a divergence.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::report {

struct HeapError {
  enum class Kind : uint8_t {
    OverRead,
    UnderRead,
    Overflow,
    Underflow,
    UseAfterFree,
    DoubleFree,
    InvalidFree,
    Uninitialised,
    Unknown
  };
  struct Block {
    uint64_t size = 0;
    std::string allocated_at;
    std::string freed_at;  // Empty if it is in use.
  };

  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::string_view sentence() const;
  // For people, in printable ASCII.
  [[nodiscard]] std::vector<std::string> lines() const;

  Kind kind = Kind::Unknown;
  std::optional<Block> block{};
};

}  // namespace tandem::report
