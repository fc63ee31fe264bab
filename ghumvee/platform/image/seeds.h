// Finds the code in known libraries that seeds a generator from an address.
#pragma once

#include <vector>

#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/control_flow.h"
#include "ghumvee/platform/image/site.h"

namespace tandem::image {

// glibc 2.33 to 2.36 and gnulib seed the names of temporary files with `(uintptr_t)&v / 16`. These
// are the instructions that take that address, described as if they were `rdrand`. Replacing them
// leaves the rest of the function's behaviour as it is.
std::vector<Instruction> find_temp_name_seeds(const Code& code, ControlFlow& flow);

// Replicas agree in the low 32 bits of their data addresses. So the next three make the seeds equal
// by changing one byte of code to use only those.

// None unless the instruction moves 64 bits from one register to another.
std::vector<Site> narrow_move(const Code& code, uint64_t address);

// Lua 5.2 to 5.4 hash some addresses in `lua_newstate`. The seed decides the order of tables.
std::vector<Site> narrow_hashed_addresses(const Code& code, ControlFlow& flow,
                                          broker::Span function);

// jemalloc starts each generator with the address of the structure that holds it. The draws decide
// where large blocks lie and when it reads the clock.
std::vector<Site> narrow_self_seeds(const Code& code, ControlFlow& flow);

}  // namespace tandem::image
