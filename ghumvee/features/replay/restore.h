// Rebuilds a process as exec and ghumvee had left it in one recorded replica.
#pragma once

#include "ghumvee/features/replay/thread.h"

namespace tandem::replay {

// It stands at the program's first instruction. Throws Error.
std::unique_ptr<Thread> restore_program(Sandbox& sandbox, const space::Replica& replica,
                                        const recording::ProgramNote& program, uint16_t task);

void apply_rewrite(Thread& thread, const recording::RewriteNote& rewrite);

}  // namespace tandem::replay
