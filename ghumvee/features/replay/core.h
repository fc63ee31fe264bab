#pragma once

#include "ghumvee/features/replay/thread.h"

namespace tandem::replay {

// Writes the core file, and beside it the programs and libraries that gdb needs. Says how to open
// it.
void leave_core(const std::vector<Thread*>& threads, int signal, const std::string& path);

}  // namespace tandem::replay
