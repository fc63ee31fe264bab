// Portable addresses for a replica that may have a heap of its own. A block of that heap goes by
// the address of its stock block, so calls that name it agree with the leader's.
#pragma once

#include "broker/program_memory.h"
#include "broker/window.h"

namespace tandem::broker {
namespace heap {

// Any address outside that heap stays as it is.
uint64_t stock_address(Window window, ProgramMemory& memory, uint64_t address);
// The same, and it notes the pair for `recall_alias`, since the kernel may hand the address back.
uint64_t note_alias(Window window, ProgramMemory& memory, uint64_t address);
uint64_t recall_alias(Window window, ProgramMemory& memory, uint64_t stock);

}  // namespace heap

inline uint64_t to_portable(Window window, ProgramMemory& memory, uint64_t address) {
  if (window.has_own_heap != 0) [[unlikely]]
    address = heap::note_alias(window, memory, address);
  return window.to_portable(address);
}

inline uint64_t to_local(Window window, ProgramMemory& memory, uint64_t portable) {
  const uint64_t address = window.to_local(portable);
  return window.has_own_heap != 0 ? heap::recall_alias(window, memory, address) : address;
}

}  // namespace tandem::broker
