#pragma once

#include "ghumvee/lockstep/call.h"

namespace tandem::lockstep {

// Once enough like calls have been approved, opens a window in which IP-MON relaxes a share of
// them.
void count_approval(Call& call);

}  // namespace tandem::lockstep
