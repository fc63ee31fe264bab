// Which modes of a run cannot be combined. All that are not named here can.
#pragma once

#include "ghumvee/formats/config/run_options.h"

namespace tandem::config {

// Throws BadInput with the two modes and the reason.
void check_modes(const RunOptions& run);

// The same as a table in Markdown, which docs/configuration.md must hold.
std::string conflicts_table();

}  // namespace tandem::config
