// Gives a replay's processes the memory and the rewritten code that the recorded ones had.
#pragma once

#include "broker/domain_state.h"
#include "broker/gate.h"
#include "ghumvee/features/replay/thread.h"
#include "ghumvee/platform/image/code_file.h"

namespace tandem::replay {

// It stands at the program's first instruction. Throws Error.
std::unique_ptr<Thread> restore_program(Sandbox& sandbox, const space::Replica& replica,
                                        const recording::ProgramNote& program, uint16_t task);

void apply_rewrite(Thread& thread, const recording::RewriteNote& rewrite);

// After each exec. It also takes the vDSO away, so that clocks are read by calls.
void prepare_program(Thread& thread, image::CodeFiles& code_files);

// After the thread has mapped code from this file.
void rewrite_code(Thread& thread, image::CodeFiles& code_files, const std::string& path,
                  image::Placement placement);

// A page for the code and one for the mailbox, and then the cells.
inline constexpr uint64_t kGateCells = 2 * broker::kPageBytes;
inline constexpr uint64_t kGateAreaBytes = kGateCells + broker::kMaxTasks * CELL_BYTES;

// The area's first page must be executable, and the rest writable.
void open_gate(Thread& thread, uint64_t area);

// For a new thread, so that stubs find the gate.
void give_cell(Thread& thread, uint16_t task);

}  // namespace tandem::replay
