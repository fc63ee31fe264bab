// Reads `read(_, _, < 200)`, `openat.read-only`, `@time` or `any`.
#pragma once

#include "policies/rules/pattern.h"
#include "policies/rules/tokens.h"

namespace tandem::rules {

struct WrittenPattern {
  Pattern pattern;
  policies::Location where;
  // A class or `any`, which is content with those of its rows that its step may take.
  bool is_group = false;
};

WrittenPattern read_pattern(Tokens& tokens);

}  // namespace tandem::rules
