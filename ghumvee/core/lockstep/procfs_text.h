// The files of procfs that hold addresses, as one replica should see them.
#pragma once

#include <string>
#include <string_view>

#include "broker/window.h"

namespace tandem::lockstep {

// The result has the same length for every window, and shows nothing of the monitor.
using Renderer = std::string (*)(std::string_view leaders_text, broker::Window leader,
                                 broker::Window reader);

// Null for a file that all replicas can share as it is.
Renderer renderer_for(std::string_view name);

}  // namespace tandem::lockstep
