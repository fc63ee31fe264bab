// What stands for IP-MON in a replay: rewritten code jumps to a gate that just makes the call.
#include "ghumvee/core/space/code_memory.h"
#include "ghumvee/features/replay/restore.h"

namespace tandem::replay {
namespace {

// mov %rcx, %gs:CELL_RCX; bswap %eax; bswap %rax; syscall
// The swaps change no flag, and move the number to where `broker::disguised` has tandem's own.
constexpr auto kGateCode = std::to_array<uint8_t>(
    {0x65, 0x48, 0x89, 0x0c, 0x25, CELL_RCX, 0, 0, 0, 0x0f, 0xc8, 0x48, 0x0f, 0xc8, 0x0f, 0x05});

}  // namespace

void open_gate(Thread& thread, uint64_t area) {
  space::CodeMemory(thread.twin()).write(area, {kGateCode.begin(), kGateCode.end()});
  thread.memory().gate = area + kGateCode.size();
  thread.inject_at(thread.memory().gate - tracee::kSyscallBytes);
}

void give_cell(Thread& thread, uint16_t task) {
  static_assert(CELL_GATE == 0 && CELL_SPINS == 8);
  if (thread.memory().gate == 0) return;
  const uint64_t area = thread.memory().gate - kGateCode.size();
  const uint64_t cell = area + kGateCells + task % broker::kMaxTasks * CELL_BYTES;
  thread.tracee().memory().store(cell, std::array<uint64_t, 2>{area, 0});
  thread.tracee().edit_registers().gs_base = cell;
}

}  // namespace tandem::replay
