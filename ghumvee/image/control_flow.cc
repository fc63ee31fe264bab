#include "ghumvee/image/control_flow.h"

#include <algorithm>

namespace tandem::image {
namespace {

using Kind = Instruction::Kind;

// Decodes along the paths that control can take, so that tables inside a function stay data.
class Explorer {
 public:
  Explorer(const Code& code, broker::Span function)
      : code_(code), function_(function), bytes_(function.size, Byte::Unseen) {}

  void explore(uint64_t entry) {
    for (pending_.push_back(entry); !pending_.empty();) {
      const uint64_t address = pending_.back();
      pending_.pop_back();
      if (function_.contains(address) && byte(address) != Byte::Start) visit(address);
    }
  }

  // For code that only a jump table or the unwinder reaches. It counts only if all of it decodes.
  void explore_the_rest() {
    const size_t certain = instructions.size();
    is_garbled = false;
    for (uint64_t address = function_.start; address < function_.end() && !is_garbled; ++address) {
      if (is_unseen(address)) explore(address);
    }
    if (is_garbled) instructions.resize(certain);
  }

  bool is_unseen(uint64_t address) { return byte(address) == Byte::Unseen; }

  std::vector<Instruction> instructions;
  bool has_indirect_jump = false;
  bool is_garbled = false;

 private:
  enum class Byte : uint8_t { Unseen, Start, Inner };

  Byte& byte(uint64_t address) { return bytes_[address - function_.start]; }

  void visit(uint64_t address) {
    const auto instruction = decode(code_.from(address).first(function_.end() - address), address);
    if (!instruction) {
      is_garbled = true;
      return;
    }
    instructions.push_back(*instruction);
    byte(address) = Byte::Start;
    for (uint64_t inner = address + 1; inner < instruction->end(); ++inner) {
      if (byte(inner) == Byte::Unseen) byte(inner) = Byte::Inner;
    }
    has_indirect_jump |= instruction->kind == Kind::IndirectJump;
    if (instruction->is_direct_jump()) pending_.push_back(instruction->target);
    if (instruction->falls_through()) pending_.push_back(instruction->end());
  }

  const Code& code_;
  broker::Span function_;
  std::vector<Byte> bytes_;
  std::vector<uint64_t> pending_;
};

bool is_short_jump_opcode(uint8_t byte) {
  return (byte & 0xf0) == 0x70 || (byte & 0xfc) == 0xe0 || byte == 0xeb;
}

}  // namespace

ControlFlow::Listing& ControlFlow::listing_of(const Function& function) {
  const auto [entry, is_new] = listings_.try_emplace(&function);
  Listing& listing = entry->second;
  if (!is_new) return listing;

  Explorer explorer(code_, function.span);
  explorer.explore(function.span.start);
  // The hot and the cold part of a function jump into the middle of each other.
  for (uint64_t address = function.span.start; address < function.span.end(); ++address) {
    if (code_.is_possible_far_target(address) && explorer.is_unseen(address)) {
      explorer.explore(address);
    }
  }
  const bool has_hidden_paths = explorer.has_indirect_jump || function.has_landing_pads;
  listing.has_unknown_entries = has_hidden_paths || explorer.is_garbled;
  if (has_hidden_paths) explorer.explore_the_rest();
  listing.instructions = std::move(explorer.instructions);
  std::ranges::sort(listing.instructions, {}, &Instruction::address);
  return listing;
}

const Instruction* ControlFlow::instruction_over(uint64_t address) {
  const Function* function = code_.function_at(address);
  if (function == nullptr) return nullptr;
  const auto& instructions = listing_of(*function).instructions;
  const Instruction* found = nullptr;
  for (auto next = std::ranges::upper_bound(instructions, address, {}, &Instruction::address);
       next != instructions.begin() && address - (--next)->address < kMaxInstructionBytes;) {
    if (next->end() <= address) continue;
    if (found != nullptr) return nullptr;
    found = &*next;
  }
  return found;
}

// A jump table in one part of a split function can lead into the other part.
bool ControlFlow::family_has_unknown_entries(const Function& function) {
  Listing& listing = listing_of(function);
  const auto leads_to_unknown_entries = [&](const Instruction& jump) {
    const Function* other = jump.is_direct_jump() ? code_.function_at(jump.target) : nullptr;
    if (other == nullptr) return false;
    const bool is_tail_call = jump.kind == Kind::Jump && jump.target == other->span.start;
    return !is_tail_call && listing_of(*other).has_unknown_entries;
  };
  if (!listing.family_has_unknown_entries) {
    listing.family_has_unknown_entries =
        listing.has_unknown_entries ||
        std::ranges::any_of(listing.instructions, leads_to_unknown_entries);
  }
  return *listing.family_has_unknown_entries;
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
  return code_.is_possible_far_target(address) || is_short_jump_target(address);
}

broker::Span ControlFlow::dead_padding_at(uint64_t address) {
  constexpr size_t kEnoughBytes = 64;
  broker::Span padding{address, 0};
  const Instruction* before = instruction_over(address - 1);
  if (before == nullptr || before->end() != address || before->falls_through()) return padding;
  while (padding.size < kEnoughBytes && instruction_over(padding.end()) == nullptr) {
    const ByteView bytes = code_.from(padding.end());
    const auto filler = decode(bytes, padding.end());
    if (!filler || (filler->kind != Kind::Padding && bytes[0] != kInt3)) break;
    if (may_be_entered(filler->address) ||
        code_.function_at(filler->address) != code_.function_at(filler->end() - 1)) {
      break;
    }
    padding.size += filler->size;
  }
  return padding;
}

}  // namespace tandem::image
