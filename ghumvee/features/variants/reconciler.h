// Applies the divergence rules to a follower whose call is not simply the leader's.
#pragma once

#include "ghumvee/features/variants/consultation.h"

namespace tandem::variants {

// Fills in the ruling, or gives what the follower's call returns.
std::optional<int64_t> reconcile(Asker& asker, broker::Consultation& consultation);

}  // namespace tandem::variants
