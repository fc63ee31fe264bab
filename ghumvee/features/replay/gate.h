// What stands for IP-MON in a replay: rewritten code jumps to a gate that just makes the call.
#pragma once

#include "broker/domain_state.h"
#include "broker/gate.h"
#include "ghumvee/features/replay/thread.h"

namespace tandem::replay {

// A page for the gate and the mailbox, and then the cells.
inline constexpr uint64_t kGateAreaBytes = broker::kPageBytes + broker::kMaxTasks * CELL_BYTES;

// The area must be writable and executable.
void open_gate(Thread& thread, uint64_t area);

// For a new thread, so that stubs find the gate.
void give_cell(Thread& thread, uint16_t task);

}  // namespace tandem::replay
