#pragma once

#include "ghumvee/formats/config/run_options.h"

namespace tandem::monitor {

// Runs the replicas until none is left, and returns tandem's exit status. Throws Error.
int run(const config::RunOptions& options);

}  // namespace tandem::monitor
