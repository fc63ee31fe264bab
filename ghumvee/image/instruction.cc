#include "ghumvee/image/instruction.h"

#include <capstone/capstone.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "ghumvee/base/error.h"

namespace tandem::image {
namespace {

using Kind = Instruction::Kind;

// A stub lies within 1 GiB, so a target as near as this is still in reach from there.
constexpr int64_t kMaxMovableDistance = 1 << 29;

// Without Capstone's detail mode, which is several times slower.
class Capstone {
 public:
  Capstone() {
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle_) != CS_ERR_OK) {
      throw Error("this build of Capstone cannot decode x86-64");
    }
    decoded_ = cs_malloc(handle_);
  }
  Capstone(const Capstone&) = delete;
  Capstone& operator=(const Capstone&) = delete;
  ~Capstone() {
    cs_free(decoded_, 1);
    cs_close(&handle_);
  }

  const cs_insn* decode(ByteView bytes) {
    const uint8_t* code = bytes.data();
    size_t size = bytes.size();
    uint64_t address = 0;
    return cs_disasm_iter(handle_, &code, &size, &address, decoded_) ? decoded_ : nullptr;
  }

 private:
  csh handle_ = 0;
  cs_insn* decoded_ = nullptr;
};

// An instruction's bytes, split after the prefixes.
struct Encoding {
  explicit Encoding(ByteView all) : bytes(all) {
    constexpr std::string_view kPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    for (const uint8_t byte : bytes) {
      const bool is_rex = (byte & 0xf0) == 0x40;
      if (!is_rex && std::ranges::count(kPrefixes, static_cast<char>(byte)) == 0) break;
      rex = is_rex ? byte : 0;
      ++prefixes;
    }
  }

  [[nodiscard]] uint8_t operator[](size_t i) const { return load<uint8_t>(bytes, prefixes + i); }
  [[nodiscard]] bool has_prefix(uint8_t prefix) const {
    return std::ranges::count(bytes.first(prefixes), prefix) != 0;
  }

  ByteView bytes;
  size_t prefixes = 0;
  uint8_t rex = 0;
};

// Capstone 4 takes rdpid for rdseed, so hidden inputs are told apart by their bytes.
std::optional<Instruction> as_hidden_input(const Encoding& code) {
  const auto sized = [&](size_t size, Kind kind) {
    return Instruction{.size = static_cast<uint8_t>(code.prefixes + size), .kind = kind};
  };
  if (code[0] == 0x90 && code.has_prefix(0xf3) && (code.rex & 1) == 0) return sized(1, Kind::Pause);
  if (code[0] != 0x0f) return std::nullopt;
  if (code[1] == 0x31) return sized(2, Kind::Rdtsc);
  if (code[1] == 0xa2) return sized(2, Kind::Cpuid);
  if (code[1] == 0x01 && code[2] == 0xf9) return sized(3, Kind::Rdtscp);
  if (code[1] != 0xc7 || code[2] < 0xf0) return std::nullopt;

  if (code.has_prefix(0xf3) && code[2] < 0xf8) return sized(3, Kind::Fixed);  // senduipi
  Instruction input = sized(3, code.has_prefix(0xf3) ? Kind::Rdpid : Kind::Random);
  input.destination = (code[2] & 7) | (code.rex & 1) << 3;
  input.destination_bytes = code.has_prefix(0x66) ? 2 : 4;
  if ((code.rex & 8) != 0) input.destination_bytes = 8;
  return input;
}

// ModRM, with the SIB byte and the displacement that it calls for.
size_t operand_bytes(uint8_t modrm, uint8_t sib) {
  const int mode = modrm >> 6;
  if (mode == 3) return 1;
  const bool has_sib = (modrm & 7) == 4;
  const bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
  return 1 + (has_sib ? 1 : 0) + (mode == 1 ? 1 : 0) + (mode == 2 || has_no_base ? 4 : 0);
}

// Capstone 4 lacks much of AVX-512 and what came later. These groups are regular enough to be
// stepped over without knowing what they do.
std::optional<Instruction> as_extension(const Encoding& code) {
  size_t opcode_at = 0;
  int map = 1;
  switch (code[0]) {
    case 0xc5: opcode_at = 2; break;
    case 0xc4: opcode_at = 3, map = code[1] & 0x1f; break;
    case 0x62: opcode_at = 4, map = code[1] & 7; break;
    case 0x0f:
      if (code[1] == 0x38 || code[1] == 0x3a) {
        opcode_at = 2, map = code[1] == 0x38 ? 2 : 3;
      } else if (code[1] == 0x01 || code[1] == 0x1e || code[1] == 0xae) {
        opcode_at = 1;
      }
      break;
    default: break;
  }
  if (opcode_at == 0 || map == 0 || map == 4 || map > 6) return std::nullopt;
  const uint8_t opcode = code[opcode_at];
  const bool has_immediate = map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
                                                       (opcode >= 0xc4 && opcode <= 0xc6)));
  const bool is_vzero = map == 1 && opcode == 0x77;
  const size_t size = code.prefixes + opcode_at + 1 + (has_immediate ? 1 : 0) +
                      (is_vzero ? 0 : operand_bytes(code[opcode_at + 1], code[opcode_at + 2]));
  return Instruction{.size = static_cast<uint8_t>(size)};
}

// Those that are known not to care where they run. movabs is missing because its operand may be
// the subject of a text relocation.
bool is_position_independent(unsigned id) {
  constexpr auto kIds = std::to_array<unsigned>(
      {X86_INS_MOV,    X86_INS_LEA,    X86_INS_CMP,    X86_INS_TEST,   X86_INS_XOR,
       X86_INS_OR,     X86_INS_AND,    X86_INS_ADD,    X86_INS_SUB,    X86_INS_PUSH,
       X86_INS_POP,    X86_INS_MOVZX,  X86_INS_MOVSX,  X86_INS_MOVSXD, X86_INS_SHL,
       X86_INS_SHR,    X86_INS_SAR,    X86_INS_INC,    X86_INS_DEC,    X86_INS_NEG,
       X86_INS_NOT,    X86_INS_XCHG,   X86_INS_CDQE,   X86_INS_IMUL,   X86_INS_MOVAPS,
       X86_INS_MOVUPS, X86_INS_MOVDQA, X86_INS_MOVDQU, X86_INS_MOVD,   X86_INS_MOVQ,
       X86_INS_PXOR,   X86_INS_LFENCE, X86_INS_MFENCE, X86_INS_CMOVE,  X86_INS_CMOVNE,
       X86_INS_SETE,   X86_INS_SETNE});
  return std::ranges::find(kIds, id) != kIds.end();
}

Kind kind_of(const cs_insn& decoded, const Encoding& code) {
  const uint8_t opcode = code[0];
  if ((opcode & 0xf0) == 0x70 || (opcode == 0x0f && (code[1] & 0xf0) == 0x80)) return Kind::Branch;
  if (opcode == 0xe9 || opcode == 0xeb) return Kind::Jump;
  if ((opcode & 0xfc) == 0xe0 || decoded.id == X86_INS_XBEGIN) return Kind::FixedBranch;
  switch (decoded.id) {
    // A jump through one fixed pointer is a tail call.
    case X86_INS_JMP: return code[1] == 0x25 ? Kind::Exit : Kind::IndirectJump;
    case X86_INS_LJMP:
    case X86_INS_RET:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_HLT:
    case X86_INS_UD2: return Kind::Exit;
    case X86_INS_SYSCALL: return Kind::Syscall;
    case X86_INS_NOP: return Kind::Padding;
    default: return is_position_independent(decoded.id) ? Kind::Movable : Kind::Fixed;
  }
}

Instruction describe(const cs_insn& decoded, const Encoding& code, uint64_t address) {
  Instruction instruction{.size = static_cast<uint8_t>(decoded.size),
                          .kind = kind_of(decoded, code)};
  const size_t opcode_bytes = code[0] == 0x0f || code[0] == 0xc7 ? 2 : 1;
  int64_t distance = 0;
  if (instruction.is_direct_jump()) {
    const size_t at = code.prefixes + opcode_bytes;
    distance =
        decoded.size - at == 4 ? load<int32_t>(code.bytes, at) : load<int8_t>(code.bytes, at);
    instruction.condition = code[opcode_bytes - 1] & 0x0f;
    // Intel and AMD disagree about jumps with an operand-size prefix.
    if (code.has_prefix(0x66)) instruction.kind = Kind::IndirectJump;
  } else if (instruction.kind == Kind::Movable && std::strstr(decoded.op_str, "ip") != nullptr) {
    const size_t modrm_at = code[0] == 0x0f ? 2 : 1;
    instruction.displacement_at = code.prefixes + modrm_at + 1;
    distance = load<int32_t>(code.bytes, instruction.displacement_at);
    if ((code[modrm_at] & 0xc7) != 5 || code.has_prefix(0x67)) instruction.kind = Kind::Fixed;
  }
  instruction.target = address + decoded.size + distance;
  if (std::abs(distance) > kMaxMovableDistance) instruction.kind = Kind::Fixed;
  return instruction;
}

}  // namespace

std::optional<Instruction> decode(ByteView bytes, uint64_t address) {
  static thread_local Capstone capstone;

  const Encoding code(bytes.first(std::min(bytes.size(), kMaxInstructionBytes)));
  auto instruction = as_hidden_input(code);
  if (!instruction) {
    const cs_insn* decoded = capstone.decode(code.bytes);
    instruction = decoded != nullptr ? describe(*decoded, code, address) : as_extension(code);
  }
  if (!instruction || instruction->size > code.bytes.size()) return std::nullopt;
  instruction->address = address;
  return instruction;
}

}  // namespace tandem::image
