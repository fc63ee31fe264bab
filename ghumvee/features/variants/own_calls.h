// Calls that are one replica's own business, and never reach the stream.
#pragma once

#include "ghumvee/features/variants/consultation.h"

namespace tandem::variants {

// Its loader's work, its plain memory, and its private files. Null for any other call.
std::optional<int64_t> run_if_own(Asker& asker);

// For a call that a rule may `run`.
int64_t run_locally(Asker& asker);

}  // namespace tandem::variants
