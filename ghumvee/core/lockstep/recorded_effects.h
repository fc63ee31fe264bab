// What a recording needs of a lockstep call besides its two records.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

void record_before(AgreedCall& call);
void record_after(AgreedCall& call, int64_t result);

}  // namespace tandem::lockstep
