// glibc 2.33 to 2.36 and gnulib seed the names of temporary files with `(uintptr_t)&v / 16`.
#pragma once

#include <vector>

#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/control_flow.h"

namespace tandem::image {

// The instructions that take that address, described as if they were `rdrand`. Replacing them
// leaves the rest of the function's behaviour as it is.
std::vector<Instruction> find_temp_name_seeds(const Code& code, ControlFlow& flow);

}  // namespace tandem::image
