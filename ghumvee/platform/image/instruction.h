// What rewriting needs to know about one x86-64 instruction.
#pragma once

#include <sys/user.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "ghumvee/platform/image/bytes.h"

namespace tandem::image {

inline constexpr size_t kMaxInstructionBytes = 15;
inline constexpr size_t kJumpBytes = 5;
inline constexpr size_t kShortJumpBytes = 2;
inline constexpr size_t kWrapperEntryBytes = 1 + kJumpBytes;
inline constexpr uint8_t kPushStackPointer = 0x54;
inline constexpr uint8_t kInt3 = 0xcc;
inline constexpr uint8_t kEscape = 0x0f;  // The first byte of a longer opcode.

inline constexpr uint8_t kWrpkruModrm = 0xef;
constexpr bool is_xrstor_modrm(uint8_t modrm) { return (modrm & 0x38) == 0x28 && modrm < 0xc0; }

struct Instruction {
  enum class Kind : uint8_t {
    // These can run from a stub.
    Movable,
    Atomic,  // Only where the planner has asked `Encoding::as_atomic`.
    Padding,
    Branch,  // A conditional jump.
    Jump,
    // These must stay where they are.
    Fixed,
    Call,         // A direct one.
    FixedBranch,  // loop, jrcxz and xbegin.
    IndirectJump,
    Exit,  // Control leaves the function.
    Syscall,
    // These can open the protection key.
    Wrpkru,
    Xrstor,
    // These read a hidden input.
    Rdtsc,
    Rdtscp,
    Rdpid,
    Random,
    Pause,
    Annotation,  // Of tandem.h.
    Cpuid,
  };

  uint64_t address = 0;
  uint64_t target = 0;  // Of a direct jump or call, or a rip-relative operand.
  uint8_t size = 0;
  Kind kind = Kind::Fixed;
  uint8_t displacement_at = 0;  // Where a rip-relative operand is encoded, if there is one.
  uint8_t condition = 0;        // Of a Branch.
  uint8_t destination = 0;      // The register of Rdpid and Random, and its size.
  uint8_t destination_bytes = 0;

  [[nodiscard]] uint64_t end() const { return address + size; }
  [[nodiscard]] bool is_movable() const { return kind <= Kind::Jump; }
  [[nodiscard]] bool is_hidden_input() const { return kind >= Kind::Rdtsc; }
  [[nodiscard]] bool opens_key() const { return kind == Kind::Wrpkru || kind == Kind::Xrstor; }
  [[nodiscard]] bool is_direct_jump() const {
    return kind == Kind::Branch || kind == Kind::Jump || kind == Kind::FixedBranch;
  }
  [[nodiscard]] bool falls_through() const {
    return kind != Kind::Jump && kind != Kind::IndirectJump && kind != Kind::Exit;
  }
};

// The instruction at the start of `bytes`, if they hold one.
std::optional<Instruction> decode(ByteView bytes, uint64_t address);

// The addresses that the instruction in `bytes` names, when it runs with these registers. Null if
// they cannot be told.
std::optional<std::vector<uint64_t>> memory_operands(ByteView bytes,
                                                     const user_regs_struct& registers);

}  // namespace tandem::image
