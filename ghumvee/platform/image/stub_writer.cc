#include "ghumvee/platform/image/stub_writer.h"

#include <array>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/image/encoding.h"
#include "ghumvee/platform/image/gadgets.h"

namespace tandem::image {
namespace {

using Kind = Instruction::Kind;

enum Register : uint8_t { Rax = 0, Rcx = 1, Rdx = 2, Rbx = 3, Rsi = 6, Rdi = 7, R8, R9, R10, R11 };
constexpr std::array<Register, kRegisterArguments> kArguments{Rdi, Rsi, Rdx, Rcx, R8, R9};

int32_t narrow(uint64_t distance) {
  if (static_cast<int64_t>(distance) != static_cast<int32_t>(distance)) {
    throw Error("cannot rewrite code that lies more than 1 GiB from its stubs");
  }
  return static_cast<int32_t>(distance);
}

}  // namespace

void StubWriter::jump(uint64_t target) {
  opcode({0xe9});
  distance_to(target);
  break_up_gadget();
}

void StubWriter::stand_in_for(const Instruction& instruction, ByteView encoding) {
  switch (instruction.kind) {
    case Kind::Movable: relocate(instruction, encoding); break;
    case Kind::Atomic: order_atomic(instruction, encoding); break;
    case Kind::Annotation: append(kAnnotate); break;
    case Kind::Padding: break;
    case Kind::Xrstor: restore_all_but_key(instruction, encoding); break;
    case Kind::Call:  // The call itself stays, and leads here.
    case Kind::Jump: jump(instruction.target); break;
    case Kind::Branch:
      opcode({0x0f, 0x80 | instruction.condition});
      distance_to(instruction.target);
      break;
    case Kind::Syscall:
      opcode({0x48, 0x8d, 0x0d});  // lea DISTANCE(%rip),%rcx
      distance_to(instruction.end());
      append(kEnterGate);
      break;
    case Kind::Rdtsc: append(kAskTimestamp); break;
    case Kind::Rdtscp:
      append(kAskTimestamp);
      set_register(Rcx, 0);
      break;
    case Kind::Rdpid: set_register(instruction.destination, 0); break;
    case Kind::Random:
      append(kPushRandom);
      load_from_stack(instruction.destination, instruction.destination_bytes);
      append(kDropRandom);
      break;
    case Kind::Pause: append(kCountSpin); break;
    default: throw Error("cannot move an instruction that depends on its address");
  }
  break_up_gadget();
}

void StubWriter::narrow_argument(int position) {
  const int reg = kArguments.at(position);
  opcode({reg >= R8 ? 0x45 : 0x40, 0x89, 0xc0 | (reg & 7) * 9});  // mov of 32 bits, to itself
}

// See heap_entry in broker/heap/entry.S. No function expects anything in the registers for that.
void StubWriter::offer_to_allocator(broker::heap::Function function, uint64_t usable_size) {
  opcode({0x48, 0x8d, 0x05});  // lea DISTANCE(%rip),%rax
  distance_to(usable_size);
  set_register(R10, static_cast<int32_t>(function));
  append(kEnterAllocator);
}

// The function that fills it lies within the stub, which first jumps over it.
void StubWriter::fill_argument(const Detour& detour) {
  const uint64_t start = here() + kJumpBytes;
  StubWriter filler(start);
  filler.fill_with_random_bytes(detour);
  opcode({0xe9});
  distance_to(filler.here());
  append(filler.bytes());
  append(kSaveArguments);
  opcode({0xe8});
  distance_to(start);
  append(kRestoreArguments);
}

void StubWriter::fill_with_random_bytes(const Detour& detour) {
  push(kArguments.at(detour.buffer_arg));
  push(kArguments.at(detour.length_arg));
  opcode({0x58 | Rsi, 0x58 | Rdi});  // pop, pop
  set_register(R8, detour.returns);
  if (!detour.length_is_size_t) append(kWidenLength);
  append(kFillRandom);
}

void StubWriter::make_call(uint32_t number) {
  set_register(Rax, static_cast<int32_t>(number));
  append(kCallAndReturn);
}

void StubWriter::return_value(int32_t value) {
  set_register(Rax, value);
  opcode({0xc3});
}

void StubWriter::opcode(std::initializer_list<int> bytes) {
  for (const int byte : bytes) bytes_.push_back(byte);
}

void StubWriter::immediate(int32_t value) {
  append(ByteView(reinterpret_cast<const uint8_t*>(&value), sizeof value));
}

void StubWriter::distance_to(uint64_t target) { immediate(narrow(target - (here() + 4))); }

void StubWriter::relocate(const Instruction& instruction, ByteView encoding) {
  const Encoding code(encoding.first(instruction.size));
  if (code.loads_constant() && has_gadget(encoding.first(instruction.size))) {
    return set_register_in_two_steps((code[0] & 7) | (code.rex() & 1) << 3,
                                     load<uint32_t>(encoding, code.prefixes() + 1));
  }
  const size_t start = bytes_.size();
  append(encoding.first(instruction.size));
  if (instruction.displacement_at == 0) return;
  store(bytes_, start + instruction.displacement_at, narrow(instruction.target - here()));
}

// Loads the address of the memory operand, in a stub that has moved the stack pointer down by
// `frame_bytes`.
void StubWriter::load_address(int reg, const Instruction& instruction, ByteView encoding,
                              int32_t frame_bytes) {
  const Encoding code(encoding);
  const size_t at = code.modrm_at();
  opcode({0x48 | (code.rex() & 3), 0x8d, (code[at] & 0xc7) | reg << 3});  // lea OPERAND,%REG
  if (instruction.displacement_at != 0) {
    distance_to(instruction.target);
  } else {
    append(encoding.subspan(code.prefixes() + at + 1, code.operand_bytes(at) - 1));
  }
  const bool is_on_stack = (code[at] & 7) == 4 && (code[at + 1] & 7) == 4 && (code.rex() & 1) == 0;
  if (is_on_stack) {
    opcode({0x48, 0x8d, 0x80 | reg << 3 | reg});  // lea DISTANCE(%REG),%REG
    immediate(frame_bytes);
  }
}

void StubWriter::load_into_r11(uint64_t address) {
  opcode({0x4c, 0x8d, 0x1d});  // lea DISTANCE(%rip),%r11
  distance_to(address);
}

void StubWriter::push_return_address(uint64_t address) {
  load_into_r11(address);
  push(R11);
}

void StubWriter::wrap_function(broker::Order order) {
  opcode({kPushStackPointer});
  wrap_function(order, here());
}

void StubWriter::wrap_function(broker::Order order, uint64_t entrance) {
  load_into_r11(entrance);
  set_register(R10, static_cast<int32_t>(order));
  append(kWrapFunction);
}

// A compare-and-swap is told from others by what it expects. So one that fails in a follower alone,
// because the load before it was early, does not use up the leader's place in the order.
void StubWriter::order_atomic(const Instruction& atomic, ByteView encoding) {
  append(kSaveForAtomic);
  load_address(Rdi, atomic, encoding, ATOMIC_FRAME_BYTES);
  if (Encoding(encoding).is_compare_and_swap()) {
    opcode({0x0f, 0xb6, 0xc0 | Rbx << 3 | Rax});  // movzbl %al,%ebx
  } else {
    set_register(Rbx, 0);
  }
  append(kBeginAtomic);
  relocate(atomic, encoding);
  break_up_gadget();
  append(kEndAtomic);
}

void StubWriter::restore_all_but_key(const Instruction& xrstor, ByteView encoding) {
  const Encoding code(encoding);
  append(kBeforeXrstor);
  load_address(Rsi, xrstor, encoding, XRSTOR_FRAME_BYTES);
  append(kMaskKeyState);
  if (code.is_wide()) opcode({0x48});
  append(kCheckedXrstor);
  append(kAfterXrstor);
}

void StubWriter::break_up_gadget() {
  if (ends_in_part_of_gadget(bytes_)) opcode({0x90});
}

// With mov and lea, which leave the flags alone. No byte of the value is left as it is.
void StubWriter::set_register_in_two_steps(int reg, uint32_t value) {
  constexpr int32_t kSecondStep = 0x11111111;
  opcode({0x40 | reg >> 3, 0xb8 | (reg & 7)});
  immediate(static_cast<int32_t>(value - kSecondStep));
  opcode({reg < 8 ? 0x40 : 0x45, 0x8d, 0x84 | (reg & 7) << 3, 0x20 | (reg & 7)});
  immediate(kSecondStep);
}

// With mov, which leaves the flags alone.
void StubWriter::set_register(int reg, int32_t value) {
  opcode({0x48 | reg >> 3, 0xc7, 0xc0 | (reg & 7)});
  immediate(value);
}

void StubWriter::load_from_stack(int reg, int bytes) {
  if (bytes == 2) opcode({0x66});
  opcode({(bytes == 8 ? 0x48 : 0x40) | (reg >> 3) << 2, 0x8b, (reg & 7) << 3 | 4, 0x24});
}

void StubWriter::push(int reg) { opcode({0x40 | reg >> 3, 0x50 | (reg & 7)}); }

Bytes jump(uint64_t from, uint64_t to) {
  StubWriter writer(from);
  writer.jump(to);
  return {writer.bytes().begin(), writer.bytes().begin() + kJumpBytes};
}

}  // namespace tandem::image
