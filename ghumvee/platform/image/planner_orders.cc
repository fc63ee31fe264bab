// The sites that `--threads parallel` adds.
#include <algorithm>

#include "ghumvee/platform/image/encoding.h"
#include "ghumvee/platform/image/ordered_functions.h"
#include "ghumvee/platform/image/planner.h"

namespace tandem::image {
namespace {

using broker::Order;

std::optional<Instruction> as_atomic(const Code& code, const Instruction& instruction) {
  return Encoding(code.from(instruction.address).first(instruction.size))
      .as_atomic(instruction.address);
}

// The first instructions of a function, if they can all move.
std::optional<Site> entry_site(const Code& code, ControlFlow& flow, uint64_t entry) {
  Site site;
  site.window.start = entry;
  while (site.window.size < kWrapperEntryBytes) {
    const Instruction* found = flow.instruction_over(site.window.end());
    if (found == nullptr || found->address != site.window.end()) break;
    // No jump table leads into a prologue.
    if (site.window.size != 0 && flow.is_jump_target(found->address)) break;
    const Instruction instruction = as_atomic(code, *found).value_or(*found);
    const bool is_landing = Encoding(code.from(instruction.address)).is_landing_mark();
    const bool is_call = instruction.kind == Instruction::Kind::Call;
    if (!instruction.is_movable() && !is_landing && !is_call) break;
    if (!is_landing) site.instructions.push_back(instruction);
    site.window.size += instruction.size;
    if (is_call || !instruction.falls_through()) break;
  }
  if (site.instructions.empty()) return std::nullopt;
  return site;
}

}  // namespace

bool Planner::plan_wrappers(ControlFlow& flow, const ElfFile& file) {
  bool is_libc = false;
  file.for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
    const std::optional<Order> order = order_of_function(name);
    if (!order || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
    is_libc = is_libc || order == Order::InnerLock;
    std::optional<Site> site = entry_site(code_, flow, symbol.st_value);
    if (!site || is_claimed(site->window)) return;
    if (site->window.size >= kShortJumpBytes && site->window.size < kJumpBytes)
      site->hop = find_hop(flow, site->window.start);
    site->order = order;
    claim(inputs_.emplace_back(std::move(*site)));
  });
  return is_libc;
}

// Neither a jump table nor the unwinder leads to the test of an atomic instruction's result. That
// makes room in the functions of stdio, which would otherwise need a trap.
void Planner::plan_atomic(ControlFlow& flow, const Instruction& atomic) {
  Site site = site_of(atomic);
  if (is_claimed(site.window)) return;
  while (site.window.size < kJumpBytes && !flow.is_jump_target(site.window.end())) {
    const Instruction* next = flow.instruction_over(site.window.end());
    if (!can_displace(next) || next->address != site.window.end() ||
        (next->kind != Instruction::Kind::Branch &&
         !Encoding(code_.from(next->address)).is_test())) {
      break;
    }
    site.instructions.push_back(*next);
    site.window.size += next->size;
  }
  claim(inputs_.emplace_back(site.window.size >= kJumpBytes ? site : site_around(flow, atomic)));
}

// Call sites cannot wait until they are hot, since other threads may then be running them.
void Planner::plan_atomics_and_calls(ControlFlow& flow) {
  for (const uint64_t address : code_.possible_atomics_and_calls()) {
    const Instruction* instruction = flow.instruction_over(address);
    if (instruction == nullptr) continue;
    if (instruction->kind == Instruction::Kind::Syscall && instruction->address == address) {
      if (std::optional<Site> site = plan_syscall(flow, address)) {
        claim(inputs_.emplace_back(std::move(*site)));
      }
    } else if (const std::optional<Instruction> atomic = as_atomic(code_, *instruction)) {
      plan_atomic(flow, *atomic);
    }
  }
  // Those that moved to a stub as another instruction's neighbours.
  for (Site& site : inputs_) {
    for (Instruction& instruction : site.instructions) {
      if (instruction.kind != Instruction::Kind::Movable) continue;
      instruction = as_atomic(code_, instruction).value_or(instruction);
    }
  }
}

}  // namespace tandem::image
