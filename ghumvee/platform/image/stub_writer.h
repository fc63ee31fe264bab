// Assembles stubs from templates and the few instructions whose operands vary.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "broker/heap_layout.h"
#include "broker/order.h"
#include "ghumvee/platform/image/detour.h"
#include "ghumvee/platform/image/instruction.h"
#include "ghumvee/platform/image/templates.h"

namespace tandem::image {

// How many arguments a function gets in registers.
inline constexpr int kRegisterArguments = 6;

// Only distances between addresses end up in the code.
class StubWriter {
 public:
  explicit StubWriter(uint64_t address) : address_(address) {}

  [[nodiscard]] uint64_t here() const { return address_ + bytes_.size(); }
  [[nodiscard]] const Bytes& bytes() const { return bytes_; }

  void jump(uint64_t target);

  // Does what an instruction does in its own place, but with calls and inputs through the gate.
  void stand_in_for(const Instruction& instruction, ByteView encoding);

  // To be followed by the function's first instructions. `entrance` is its second byte.
  void wrap_function(broker::Order order, uint64_t entrance);
  // The same, for a function that just jumps here. An unwinder does not get past it.
  void wrap_function(broker::Order order);
  // It changes r11, as any call may.
  void push_return_address(uint64_t address);

  // These four are to be followed by the instructions that the stub stands in for.
  void fill_argument(const Detour& detour);
  void narrow_argument(int position);
  void offer_to_allocator(broker::heap::Function function, uint64_t usable_size);
  void count_spin() { append(kCountSpin); }

  // Whole functions.
  void fill_with_random_bytes(const Detour& detour);
  void make_call(uint32_t number);
  void return_value(int32_t value);

 private:
  void append(ByteView bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }
  void append(const Template& code) { append(ByteView(code.start, code.size)); }
  void opcode(std::initializer_list<int> bytes);
  void immediate(int32_t value);
  void distance_to(uint64_t target);

  void relocate(const Instruction& instruction, ByteView encoding);
  void load_into_r11(uint64_t address);
  void order_atomic(const Instruction& atomic, ByteView encoding);
  void load_address(int reg, const Instruction& instruction, ByteView encoding,
                    int32_t frame_bytes);
  void restore_all_but_key(const Instruction& xrstor, ByteView encoding);
  void break_up_gadget();
  void set_register_in_two_steps(int reg, uint32_t value);
  void set_register(int reg, int32_t value);
  void load_from_stack(int reg, int bytes);
  void push(int reg);

  uint64_t address_;
  Bytes bytes_;
};

Bytes jump(uint64_t from, uint64_t to);

}  // namespace tandem::image
