// Makes up a call from its row: valid, at the edges, with bad pointers, with buffers that end at an
// unmapped page, and with junk wherever the kernel should ignore it.
#pragma once

#include <optional>

#include "tests/differential/recipe.h"

namespace tandem::differential {

struct Call {
  broker::Arguments registers;
  std::string text;  // Without what differs from run to run.
};

// Its buffers are in the draft's arena. Null if the draws have given another row each time.
std::optional<Call> make_up(const broker::Row& row, const Recipe& recipe, Draft& draft);

}  // namespace tandem::differential
