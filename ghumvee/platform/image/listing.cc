#include "ghumvee/platform/image/listing.h"

namespace tandem::image {

Listing::Listing(const Code& code, const Function& function)
    : code_(&code),
      span_(function.span),
      owners_(span_.size, kNobody),
      visited_(span_.size),
      has_hidden_paths_(function.has_landing_pads) {
  instructions_.reserve(span_.size / 3);
  explore(span_.start);
  // The hot and the cold part of a function jump into the middle of each other.
  for (uint64_t address = span_.start; address < span_.end(); ++address) {
    if (is_unseen(address) && code.is_possible_far_target(address)) explore(address);
  }
  if (has_hidden_paths_) explore_the_rest();
}

const Instruction* Listing::instruction_over(uint64_t address) const {
  const uint32_t owner = owners_[address - span_.start];
  return owner < instructions_.size() ? &instructions_[owner] : nullptr;
}

bool Listing::is_unseen(uint64_t address) const {
  return owners_[address - span_.start] == kNobody;
}

void Listing::explore(uint64_t entry) {
  for (std::vector pending{entry}; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    if (!span_.contains(address) || visited_[address - span_.start]) continue;
    visited_[address - span_.start] = true;

    const auto instruction = decode(code_->from(address).first(span_.end() - address), address);
    if (!instruction) {
      is_garbled_ = true;
      continue;
    }
    add(*instruction);
    if (instruction->is_direct_jump()) pending.push_back(instruction->target);
    if (instruction->falls_through()) pending.push_back(instruction->end());
  }
}

// What only a hidden path can reach counts as code if all of it decodes.
void Listing::explore_the_rest() {
  const size_t certain_instructions = instructions_.size();
  std::vector<uint32_t> certain_owners = owners_;
  is_garbled_ = false;
  for (uint64_t address = span_.start; address < span_.end() && !is_garbled_; ++address) {
    if (is_unseen(address)) explore(address);
  }
  if (!is_garbled_) return;
  instructions_.resize(certain_instructions);
  owners_ = std::move(certain_owners);
}

void Listing::add(const Instruction& instruction) {
  for (uint32_t& owner :
       std::span(owners_).subspan(instruction.address - span_.start, instruction.size)) {
    owner = owner == kNobody ? instructions_.size() : kSeveral;
  }
  instructions_.push_back(instruction);
  has_hidden_paths_ |= instruction.kind == Instruction::Kind::IndirectJump;
}

}  // namespace tandem::image
