// Where a call carries the token: in bits that the kernel ignores but seccomp sees.
#pragma once

#include "broker/row.h"

namespace tandem::broker {

struct TokenBits {
  Arguments mask{};
  Arguments value{};
};

constexpr bool has_free_register(const Row& row) { return row.args.back().kind == Kind::None; }

// The sixth register if it is free, or else the upper halves of the first two `int` arguments.
// pselect6 has only one, so it carries half of the token.
constexpr TokenBits token_bits(const Row& row, uint64_t token) {
  TokenBits bits;
  if (has_free_register(row)) {
    bits.mask[kMaxArgs - 1] = ~uint64_t{0};
    bits.value[kMaxArgs - 1] = token;
    return bits;
  }
  unsigned halves = 0;
  for (size_t arg = 0; arg < kMaxArgs && halves < 2; ++arg) {
    const Kind kind = row.args[arg].kind;
    if (kind != Kind::Int && kind != Kind::Fd && kind != Kind::Pid) continue;
    bits.mask[arg] = ~uint64_t{0} << 32U;
    bits.value[arg] = token >> (32 * halves++) << 32U;
  }
  return bits;
}

}  // namespace tandem::broker
