// Reads `read(_, _, < 200)`, `openat.read-only`, `@time` or `any`.
#pragma once

#include "policies/rules/pattern.h"
#include "policies/rules/tokens.h"

namespace tandem::rules {

struct WrittenPattern {
  Pattern pattern;
  policies::Location where;
  // It is a class or `any`, so rows that its step may not take are dropped without an error.
  bool is_group = false;
};

WrittenPattern read_pattern(Tokens& tokens);

}  // namespace tandem::rules
