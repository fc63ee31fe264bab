// Which files made a call, for rules with `from`. Each is a file's name, or rules::kProgram.
#pragma once

#include <string>
#include <vector>

#include "broker/task_state.h"
#include "ghumvee/core/space/crew.h"

namespace tandem::variants {

// Empty if no file is mapped there.
std::string file_at(const space::Twin& twin, uint64_t address);

// The file that holds the instruction, and the first other one on the stack.
std::vector<std::string> callers_of(const space::Twin& twin, const broker::Frame& frame);

}  // namespace tandem::variants
