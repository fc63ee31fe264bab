// What a recording needs of a lockstep call besides its two records.
#pragma once

#include "ghumvee/lockstep/call.h"

namespace tandem::lockstep {

void record_before(Call& call);
void record_after(Call& call, int64_t result);

}  // namespace tandem::lockstep
