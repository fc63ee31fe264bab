#include "ghumvee/platform/image/instruction.h"

#include <capstone/capstone.h>

#include <algorithm>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/image/encoding.h"

namespace tandem::image {
namespace {

using Kind = Instruction::Kind;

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

Kind kind_of(const cs_insn& decoded, const Encoding& code) {
  switch (decoded.id) {
    // A jump through one fixed pointer is a tail call.
    case X86_INS_JMP: return code[0] == 0xff && code[1] == 0x25 ? Kind::Exit : Kind::IndirectJump;
    case X86_INS_LJMP:
    case X86_INS_RET:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_HLT:
    case X86_INS_UD2: return Kind::Exit;
    case X86_INS_SYSCALL: return Kind::Syscall;
    case X86_INS_LFENCE:
    case X86_INS_MFENCE: return Kind::Movable;
    default: return Kind::Fixed;
  }
}

std::optional<Instruction> ask_capstone(ByteView bytes, const Encoding& code) {
  static thread_local Capstone capstone;
  const cs_insn* decoded = capstone.decode(bytes);
  if (decoded == nullptr) return std::nullopt;
  return Instruction{.size = static_cast<uint8_t>(decoded->size), .kind = kind_of(*decoded, code)};
}

}  // namespace

std::optional<Instruction> decode(ByteView bytes, uint64_t address) {
  bytes = bytes.first(std::min(bytes.size(), kMaxInstructionBytes));
  const Encoding code(bytes);
  auto instruction = code.as_hidden_input();
  if (!instruction) instruction = code.as_key_opener(address);
  if (!instruction) instruction = code.as_common(address);
  if (!instruction) instruction = ask_capstone(bytes, code);
  if (!instruction) instruction = code.as_extension();
  if (!instruction || instruction->size > bytes.size()) return std::nullopt;
  instruction->address = address;
  return instruction;
}

}  // namespace tandem::image
