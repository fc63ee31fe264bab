// Runs a piece of code with every register set, and shows what it changed.
#pragma once

#include <array>
#include <cstdint>

namespace tandem::image {

enum Register : uint8_t { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13 };

inline constexpr uint64_t kCarryFlag = 1;
inline constexpr uint64_t kStatusFlags = 0x8d5;

// The assembly knows these offsets.
struct Machine {
  // Each part has a value of its own.
  Machine();

  std::array<uint64_t, 16> registers{};  // Rsp is not used.
  std::array<uint64_t, 32> vectors{};
  std::array<uint64_t, 16> red_zone{};
  uint64_t flags = kStatusFlags;
};

// Calls `code`, which ends with `ret`.
Machine run(void (*code)(), Machine machine = {});

void expect_same(const Machine& actual, const Machine& expected);

}  // namespace tandem::image
