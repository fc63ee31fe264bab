#pragma once

#include "ghumvee/formats/config/run_options.h"

namespace tandem::config {

// Some options need ghumvee to see certain calls, whatever the policy says. This makes those routes
// stricter.
void raise_needed_routes(const RunOptions& run, policies::Policy& policy);

}  // namespace tandem::config
