// Reasons not to run a call on which all replicas agree.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

// The errno if the table or the policy refuses it, which is then reported.
std::optional<int> denial_of(AgreedCall& call);

// What it returns instead, if it would reach the monitor or another replica.
Outcome guard(AgreedCall& call);

// The real pid that a descriptor stands for.
pid_t pid_behind(const Twin& leader, uint64_t fd);

}  // namespace tandem::lockstep
