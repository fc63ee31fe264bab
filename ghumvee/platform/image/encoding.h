// The parts of the x86-64 encoding that are read without Capstone.
#pragma once

#include <cstdint>
#include <optional>

#include "ghumvee/platform/image/bytes.h"
#include "ghumvee/platform/image/instruction.h"

namespace tandem::image {

// An instruction's bytes, indexed from its opcode. Those that are missing read as zero.
class Encoding {
 public:
  explicit Encoding(ByteView bytes);

  [[nodiscard]] uint8_t operator[](size_t i) const { return load<uint8_t>(bytes_, prefixes_ + i); }

  [[nodiscard]] size_t prefixes() const { return prefixes_; }
  [[nodiscard]] uint8_t rex() const { return rex_; }
  [[nodiscard]] bool is_wide() const { return (rex_ & 8) != 0; }
  // Whether it is `mov $CONSTANT,%REGISTER` with 32 bits.
  [[nodiscard]] bool loads_constant() const;

  // endbr64, which means nothing without indirect branch tracking.
  [[nodiscard]] bool is_landing_mark() const;
  // Of a register against itself or a small constant. Compilers also use `sub` for that.
  [[nodiscard]] bool is_test() const;
  [[nodiscard]] bool is_compare_and_swap() const;
  // pushf, popf and iret.
  [[nodiscard]] bool moves_flags() const;
  // Of the few instructions that can be atomic: where ModRM is, and the size of the operand's code.
  [[nodiscard]] size_t modrm_at() const { return (*this)[0] == kEscape ? 2 : 1; }
  [[nodiscard]] size_t operand_bytes(size_t modrm_at) const;

  // For the bytes of exactly one instruction. Those on a thread's own storage are left out.
  [[nodiscard]] std::optional<Instruction> as_atomic(uint64_t address) const;

  // Capstone 4 takes rdpid for rdseed.
  [[nodiscard]] std::optional<Instruction> as_hidden_input() const;

  // Of `xrstor`, only the forms that a stub can stand in for.
  [[nodiscard]] std::optional<Instruction> as_key_opener(uint64_t address) const;

  // The jumps, and the plain instructions that make up nearly all compiled code. Capstone formats
  // every instruction as text, and would add a third to the time that a short program takes.
  [[nodiscard]] std::optional<Instruction> as_common(uint64_t address) const;

  // Capstone 4 lacks much of AVX-512 and what came later. Those groups are regular enough to be
  // stepped over without knowing what they do.
  [[nodiscard]] std::optional<Instruction> as_extension() const;

 private:
  struct Shape;

  [[nodiscard]] bool has_prefix(uint8_t prefix) const;
  [[nodiscard]] std::optional<Shape> one_byte_shape() const;
  [[nodiscard]] std::optional<Shape> two_byte_shape() const;

  ByteView bytes_;
  size_t prefixes_ = 0;
  uint8_t rex_ = 0;
};

}  // namespace tandem::image
