// The values of the two options that are for tests. Everything here throws policies::BadInput.
#pragma once

#include "ghumvee/formats/config/run_options.h"
#include "policies/values.h"

namespace tandem::config {

// Indexed by Guard.
const policies::Names& guard_names();

// "token,procfs".
void store_disabled_guards(const policies::yaml::Node& value, RunOptions& run);

// "FAULT:REPLICA:CALL[:COUNT]". The number of replicas must be known.
void store_injection(const policies::yaml::Node& value, RunOptions& run);

}  // namespace tandem::config
