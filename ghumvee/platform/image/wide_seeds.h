// Libraries that seed a generator from a whole address. Replicas agree in the low 32 bits of their
// data addresses, so changing one byte of code to use only those makes the seeds equal.
#pragma once

#include <vector>

#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/control_flow.h"
#include "ghumvee/platform/image/site.h"

namespace tandem::image {

// Lua 5.2 to 5.4 hash some addresses in `lua_newstate`. The seed decides the order of tables.
std::vector<Site> narrow_hashed_addresses(const Code& code, ControlFlow& flow,
                                          broker::Span function);

// jemalloc starts each generator with the address of the structure that holds it. The draws decide
// where large blocks lie and when it reads the clock.
std::vector<Site> narrow_self_seeds(const Code& code, ControlFlow& flow);

}  // namespace tandem::image
