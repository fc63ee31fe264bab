#include "ghumvee/platform/image/encoding.h"

#include <algorithm>
#include <cstdlib>

namespace tandem::image {
namespace {

using Kind = Instruction::Kind;

constexpr uint8_t kOperandSize = 0x66;
constexpr uint8_t kAddressSize = 0x67;
constexpr uint8_t kRepeat = 0xf3;
constexpr uint8_t kLock = 0xf0;
constexpr uint8_t kFs = 0x64;
constexpr uint8_t kGs = 0x65;

// A no-op whose operand holds the bytes of `rdtsc`, so the search for inputs finds it at no cost.
constexpr uint64_t kAnnotation = 0x4d54'310f'0084'1f0f;

// A stub lies within 1 GiB, so a target as near as this is still in reach from there.
constexpr int64_t kMaxMovableDistance = 1 << 29;

bool is_rex(uint8_t byte) { return (byte & 0xf0) == 0x40; }

bool is_legacy_prefix(uint8_t byte) {
  return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

}  // namespace

// What follows an opcode.
struct Encoding::Shape {
  Kind kind = Kind::Movable;
  bool modrm = false;
  size_t immediate = 0;
};

Encoding::Encoding(ByteView bytes) : bytes_(bytes) {
  for (const uint8_t byte : bytes) {
    if (!is_rex(byte) && !is_legacy_prefix(byte)) break;
    rex_ = is_rex(byte) ? byte : 0;
    ++prefixes_;
  }
}

bool Encoding::has_prefix(uint8_t prefix) const {
  return std::ranges::count(bytes_.first(prefixes_), prefix) != 0;
}

bool Encoding::moves_flags() const {
  return (*this)[0] == 0x9c || (*this)[0] == 0x9d || (*this)[0] == 0xcf;
}

// ModRM, with the SIB byte and the displacement that it calls for.
size_t Encoding::operand_bytes(size_t modrm_at) const {
  const uint8_t modrm = (*this)[modrm_at];
  const int mode = modrm >> 6;
  if (mode == 3) return 1;
  const bool has_sib = (modrm & 7) == 4;
  const bool has_no_base = mode == 0 && ((has_sib ? (*this)[modrm_at + 1] : modrm) & 7) == 5;
  return 1 + (has_sib ? 1 : 0) + (mode == 1 ? 1 : 0) + (mode == 2 || has_no_base ? 4 : 0);
}

std::optional<Instruction> Encoding::as_hidden_input() const {
  const Encoding& code = *this;
  const auto sized = [&](size_t size, Kind kind) {
    return Instruction{.size = static_cast<uint8_t>(prefixes_ + size), .kind = kind};
  };
  if (code[0] == 0x90 && has_prefix(kRepeat) && (rex_ & 1) == 0) return sized(1, Kind::Pause);
  if (code[0] != kEscape) return std::nullopt;
  if (load<uint64_t>(bytes_, 0) == kAnnotation) return sized(sizeof kAnnotation, Kind::Annotation);
  if (code[1] == 0x31) return sized(2, Kind::Rdtsc);
  if (code[1] == 0xa2) return sized(2, Kind::Cpuid);
  if (code[1] == 0x01 && code[2] == 0xf9) return sized(3, Kind::Rdtscp);
  if (code[1] != 0xc7 || code[2] < 0xf0) return std::nullopt;

  if (has_prefix(kRepeat) && code[2] < 0xf8) return sized(3, Kind::Fixed);  // senduipi
  Instruction input = sized(3, has_prefix(kRepeat) ? Kind::Rdpid : Kind::Random);
  input.destination = (code[2] & 7) | (rex_ & 1) << 3;
  input.destination_bytes = has_prefix(kOperandSize) ? 2 : 4;
  if (is_wide()) input.destination_bytes = 8;
  return input;
}

bool Encoding::is_landing_mark() const { return load<uint32_t>(bytes_, 0) == 0xfa1e'0ff3; }

bool Encoding::is_test() const {
  const uint8_t modrm = (*this)[1];
  return ((*this)[0] == 0x85 && modrm >= 0xc0) ||
         ((*this)[0] == 0x83 && ((modrm & 0xf8) == 0xf8 || (modrm & 0xf8) == 0xe8));
}

bool Encoding::is_compare_and_swap() const {
  return (*this)[0] == kEscape && ((*this)[1] & 0xfe) == 0xb0;
}

std::optional<Instruction> Encoding::as_atomic(uint64_t address) const {
  const uint8_t modrm = (*this)[modrm_at()];
  const bool is_exchange = ((*this)[0] & 0xfe) == 0x86;
  if ((!has_prefix(kLock) && !is_exchange) || modrm >= 0xc0 || has_prefix(kFs) || has_prefix(kGs) ||
      has_prefix(kAddressSize) ||
      prefixes_ + modrm_at() + operand_bytes(modrm_at()) > bytes_.size()) {
    return std::nullopt;
  }
  Instruction atomic{
      .address = address, .size = static_cast<uint8_t>(bytes_.size()), .kind = Kind::Atomic};
  if ((modrm & 0xc7) != 5) return atomic;
  atomic.displacement_at = prefixes_ + modrm_at() + 1;
  const int64_t distance = load<int32_t>(bytes_, atomic.displacement_at);
  atomic.target = atomic.end() + distance;
  return std::abs(distance) > kMaxMovableDistance ? std::nullopt : std::optional(atomic);
}

bool Encoding::loads_constant() const {
  return ((*this)[0] & 0xf8) == 0xb8 && !is_wide() && !has_prefix(kOperandSize);
}

std::optional<Instruction> Encoding::as_key_opener(uint64_t address) const {
  const Encoding& code = *this;
  if (code[0] != kEscape || prefixes_ != (rex_ != 0 ? 1 : 0)) return std::nullopt;
  if (code[1] == 0x01 && code[2] == kWrpkruModrm) {
    return Instruction{.size = static_cast<uint8_t>(prefixes_ + 3), .kind = Kind::Wrpkru};
  }
  if (code[1] != 0xae || !is_xrstor_modrm(code[2])) return std::nullopt;
  Instruction xrstor{.size = static_cast<uint8_t>(prefixes_ + 2 + operand_bytes(2)),
                     .kind = Kind::Xrstor};
  if ((code[2] & 0xc7) != 5) return xrstor;
  xrstor.displacement_at = prefixes_ + 3;
  const int64_t distance = load<int32_t>(bytes_, xrstor.displacement_at);
  xrstor.target = address + xrstor.size + distance;
  if (std::abs(distance) > kMaxMovableDistance) xrstor.kind = Kind::Fixed;
  return xrstor;
}

std::optional<Encoding::Shape> Encoding::one_byte_shape() const {
  const uint8_t opcode = (*this)[0];
  const int group = (*this)[1] >> 3 & 7;
  const size_t word = has_prefix(kOperandSize) && !is_wide() ? 2 : 4;
  const size_t byte_or_word = (opcode & 1) == 0 ? 1 : word;

  if (opcode < 0x40) {  // add, or, adc, sbb, and, sub, xor, cmp
    if ((opcode & 7) < 4) return Shape{.modrm = true};
    if ((opcode & 7) < 6) return Shape{.immediate = byte_or_word};
    return std::nullopt;
  }
  switch (opcode) {
    case 0x50 ... 0x5f:                                               // push, pop
    case 0x98 ... 0x99: return Shape{};                               // cdqe, cqo
    case 0x63:                                                        // movsxd
    case 0x84 ... 0x8b:                                               // test, xchg, mov
    case 0x8d:                                                        // lea
    case 0xd0 ... 0xd3: return Shape{.modrm = true};                  // shifts
    case 0x6b:                                                        // imul
    case 0x80:                                                        // arithmetic
    case 0x83:                                                        // arithmetic
    case 0xc0 ... 0xc1: return Shape{.modrm = true, .immediate = 1};  // shifts
    case 0x69:                                                        // imul
    case 0x81: return Shape{.modrm = true, .immediate = word};        // arithmetic
    case 0xa8 ... 0xa9: return Shape{.immediate = byte_or_word};      // test
    case 0xb0 ... 0xb7: return Shape{.immediate = 1};                 // mov
    case 0xb8 ... 0xbf:
      if (!is_wide()) return Shape{.immediate = word};
      // An operand that looks like an address may be the subject of a text relocation.
      return Shape{.kind = ((*this)[7] | (*this)[8]) == 0 ? Kind::Fixed : Kind::Movable,
                   .immediate = 8};
    case 0xc6 ... 0xc7:
      if (group == 0) return Shape{.modrm = true, .immediate = byte_or_word};  // mov
      if (opcode != 0xc7 || (*this)[1] != 0xf8) break;
      return Shape{.kind = Kind::FixedBranch, .modrm = true, .immediate = word};  // xbegin
    case 0xf6 ... 0xf7:
      if (group == 0) return Shape{.modrm = true, .immediate = byte_or_word};  // test
      if (group >= 2 && group <= 5) return Shape{.modrm = true};               // not, neg, mul
      break;
    case 0xff:
      if (group <= 1 || group == 6) return Shape{.modrm = true};  // inc, dec, push
      break;
    case 0x90: return Shape{.kind = rex_ == 0 ? Kind::Padding : Kind::Movable};
    case 0x70 ... 0x7f: return Shape{.kind = Kind::Branch, .immediate = 1};
    case 0xe0 ... 0xe3: return Shape{.kind = Kind::FixedBranch, .immediate = 1};
    case 0xe8: return Shape{.kind = Kind::Call, .immediate = 4};
    case 0xe9: return Shape{.kind = Kind::Jump, .immediate = 4};
    case 0xeb: return Shape{.kind = Kind::Jump, .immediate = 1};
    default: break;
  }
  return std::nullopt;
}

std::optional<Encoding::Shape> Encoding::two_byte_shape() const {
  switch ((*this)[1]) {
    case 0x10 ... 0x11:                      // movups
    case 0x28 ... 0x29:                      // movaps
    case 0x40 ... 0x4f:                      // cmov
    case 0x6e ... 0x6f:                      // movd, movdqa
    case 0x7e ... 0x7f:                      // movd, movdqa
    case 0x90 ... 0x9f:                      // set
    case 0xaf:                               // imul
    case 0xb6 ... 0xb7:                      // movzx
    case 0xbe ... 0xbf:                      // movsx
    case 0xd6:                               // movq
    case 0xef: return Shape{.modrm = true};  // pxor
    case 0x1f: return Shape{.kind = Kind::Padding, .modrm = true};
    case 0x80 ... 0x8f: return Shape{.kind = Kind::Branch, .immediate = 4};
    default: return std::nullopt;
  }
}

std::optional<Instruction> Encoding::as_common(uint64_t address) const {
  const Encoding& code = *this;
  const size_t opcode_bytes = code[0] == kEscape ? 2 : 1;
  const auto shape = opcode_bytes == 2 ? two_byte_shape() : one_byte_shape();
  if (!shape) return std::nullopt;

  const size_t operands_at = prefixes_ + opcode_bytes;
  const size_t immediate_at = operands_at + (shape->modrm ? operand_bytes(opcode_bytes) : 0);
  Instruction instruction{.size = static_cast<uint8_t>(immediate_at + shape->immediate),
                          .kind = shape->kind};
  int64_t distance = 0;
  if (instruction.is_direct_jump()) {
    distance = shape->immediate == 1 ? load<int8_t>(bytes_, immediate_at)
                                     : load<int32_t>(bytes_, immediate_at);
    instruction.condition = code[opcode_bytes - 1] & 0x0f;
    // Intel and AMD disagree about where such a jump leads.
    if (has_prefix(kOperandSize) && !is_wide()) instruction.kind = Kind::IndirectJump;
  } else if (instruction.kind == Kind::Call) {
    distance = load<int32_t>(bytes_, immediate_at);
  } else if (shape->modrm && (code[opcode_bytes] & 0xc7) == 5) {
    instruction.displacement_at = operands_at + 1;
    distance = load<int32_t>(bytes_, instruction.displacement_at);
    if (has_prefix(kAddressSize)) instruction.kind = Kind::Fixed;
  }
  instruction.target = address + instruction.size + distance;
  if (std::abs(distance) > kMaxMovableDistance) {
    instruction.kind = instruction.falls_through() ? Kind::Fixed : Kind::Exit;
  }
  return instruction;
}

std::optional<Instruction> Encoding::as_extension() const {
  const Encoding& code = *this;
  size_t opcode_at = 0;
  int map = 1;
  switch (code[0]) {
    case 0xc5: opcode_at = 2; break;                        // VEX
    case 0xc4: opcode_at = 3, map = code[1] & 0x1f; break;  // VEX
    case 0x62: opcode_at = 4, map = code[1] & 7; break;     // EVEX
    case kEscape:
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
  const size_t size = prefixes_ + opcode_at + 1 + (is_vzero ? 0 : operand_bytes(opcode_at + 1)) +
                      (has_immediate ? 1 : 0);
  return Instruction{.size = static_cast<uint8_t>(size)};
}

}  // namespace tandem::image
