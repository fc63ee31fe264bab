// A copy-on-write folder for the files that a follower changes and its leader does not.
#pragma once

#include "ghumvee/features/variants/consultation.h"

namespace tandem::variants {

// For a call that no rule covers. Null if there is no overlay, or the call is none for it.
std::optional<int64_t> run_in_overlay(Asker& asker);

}  // namespace tandem::variants
