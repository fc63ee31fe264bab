// The instructions of one function.
#pragma once

#include <cstdint>
#include <vector>

#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/instruction.h"

namespace tandem::image {

// Decodes along the paths that control can take, so that a table inside a function stays data.
class Listing {
 public:
  Listing(const Code& code, const Function& function);

  // In no particular order.
  [[nodiscard]] const std::vector<Instruction>& instructions() const { return instructions_; }

  // Null unless exactly one instruction covers the address, which lies in the function.
  [[nodiscard]] const Instruction* instruction_over(uint64_t address) const;

  // Whether a jump table, the unwinder or undecodable code might lead anywhere in the function.
  [[nodiscard]] bool has_unknown_entries() const { return has_hidden_paths_ || is_garbled_; }

 private:
  static constexpr uint32_t kNobody = ~0U;
  static constexpr uint32_t kSeveral = ~1U;

  [[nodiscard]] bool is_unseen(uint64_t address) const;
  void explore(uint64_t entry);
  void explore_the_rest();
  void add(const Instruction& instruction);

  const Code* code_;
  broker::Span span_;
  std::vector<Instruction> instructions_;
  std::vector<uint32_t> owners_;  // For each byte, the index of its instruction.
  std::vector<bool> visited_;
  bool has_hidden_paths_;
  bool is_garbled_ = false;
};

}  // namespace tandem::image
