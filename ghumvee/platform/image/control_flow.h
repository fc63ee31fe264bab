// Which bytes are instructions, and where control can enter them.
#pragma once

#include <cstdint>
#include <map>

#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/instruction.h"
#include "ghumvee/platform/image/listing.h"

namespace tandem::image {

// Decodes functions as they are asked about, and remembers them.
class ControlFlow {
 public:
  explicit ControlFlow(const Code& code) : code_(code) {}

  // The one instruction that covers `address`. Null for data, padding and unknown code.
  const Instruction* instruction_over(uint64_t address);
  // Likewise, the one that starts at `address`, and the one that ends there.
  const Instruction* instruction_at(uint64_t address);
  const Instruction* instruction_before(uint64_t address);

  // Whether control might arrive at `address` other than from the instruction before it.
  bool may_be_entered(uint64_t address);

  // Whether it might arrive by a direct jump or call.
  bool is_jump_target(uint64_t address);

  // The no-ops that start at `address` and never run, because they follow a jump or a return.
  broker::Span dead_padding_at(uint64_t address);

 private:
  const Listing& listing_of(const Function& function);
  bool family_has_unknown_entries(const Function& function);
  bool is_short_jump_target(uint64_t address);

  const Code& code_;
  std::map<const Function*, Listing> listings_;
  std::map<const Function*, bool> families_with_unknown_entries_;
};

}  // namespace tandem::image
