#include "ghumvee/platform/image/control_flow.h"

#include <algorithm>

namespace tandem::image {
namespace {

using Kind = Instruction::Kind;

bool is_short_jump_opcode(uint8_t byte) {
  return (byte & 0xf0) == 0x70 || (byte & 0xfc) == 0xe0 || byte == 0xeb;
}

}  // namespace

const Listing& ControlFlow::listing_of(const Function& function) {
  return listings_.try_emplace(&function, code_, function).first->second;
}

const Instruction* ControlFlow::instruction_over(uint64_t address) {
  const Function* function = code_.function_at(address);
  return function != nullptr ? listing_of(*function).instruction_over(address) : nullptr;
}

const Instruction* ControlFlow::instruction_at(uint64_t address) {
  const Instruction* found = instruction_over(address);
  return found != nullptr && found->address == address ? found : nullptr;
}

const Instruction* ControlFlow::instruction_before(uint64_t address) {
  const Instruction* found = instruction_over(address - 1);
  return found != nullptr && found->end() == address ? found : nullptr;
}

// A jump table in one part of a split function can lead into the other part.
bool ControlFlow::family_has_unknown_entries(const Function& function) {
  const auto leads_to_unknown_entries = [&](const Instruction& jump) {
    if (!jump.is_direct_jump() || function.span.contains(jump.target)) return false;
    const Function* other = code_.function_at(jump.target);
    if (other == nullptr) return false;
    const bool is_tail_call = jump.kind == Kind::Jump && jump.target == other->span.start;
    return !is_tail_call && listing_of(*other).has_unknown_entries();
  };
  const auto [entry, is_new] = families_with_unknown_entries_.try_emplace(&function);
  if (is_new) {
    const Listing& listing = listing_of(function);
    entry->second = listing.has_unknown_entries() ||
                    std::ranges::any_of(listing.instructions(), leads_to_unknown_entries);
  }
  return entry->second;
}

// Bytes that read as such a jump count as one, unless they are known to be something else.
bool ControlFlow::is_short_jump_target(uint64_t address) {
  for (int distance = INT8_MIN; distance <= INT8_MAX; ++distance) {
    const uint64_t source = address - distance - kShortJumpBytes;
    const ByteView bytes = code_.from(source);
    if (!is_short_jump_opcode(load<uint8_t>(bytes, 0)) || load<int8_t>(bytes, 1) != distance) {
      continue;
    }
    const Instruction* instruction = instruction_over(source);
    if (instruction == nullptr) return true;
    if (instruction->is_direct_jump() && instruction->target == address) return true;
  }
  return false;
}

bool ControlFlow::may_be_entered(uint64_t address) {
  const Function* function = code_.function_at(address);
  if (function != nullptr &&
      (address == function->span.start || family_has_unknown_entries(*function))) {
    return true;
  }
  return is_jump_target(address);
}

bool ControlFlow::is_jump_target(uint64_t address) {
  return code_.is_possible_far_target(address) || is_short_jump_target(address);
}

broker::Span ControlFlow::dead_padding_at(uint64_t address) {
  constexpr size_t kMaxPaddingBytes = 64;
  const Instruction* before = instruction_before(address);
  if (before == nullptr || before->falls_through()) return {};

  // It must lead up to known code, or it could be the start of a function that no table lists.
  broker::Span padding{address, 0};
  while (instruction_over(padding.end()) == nullptr) {
    const ByteView bytes = code_.from(padding.end());
    const auto filler = decode(bytes, padding.end());
    if (!filler || (filler->kind != Kind::Padding && bytes[0] != kInt3)) return {};
    if (padding.size >= kMaxPaddingBytes || may_be_entered(filler->address)) return {};
    padding.size += filler->size;
  }
  return instruction_at(padding.end()) != nullptr ? padding : broker::Span{};
}

}  // namespace tandem::image
