#include "tests/unit/image/machine.h"

#include <gtest/gtest.h>

#include <numeric>

namespace tandem::image {

extern "C" {
Machine current_machine;
void (*current_code)();
void run_current();
}

// The red zone of the code lies below the return address that the call pushes.
asm(R"(
    .pushsection .text
.macro each_word action
    .set at, 0
    .irp register, rax, rcx, rdx, rbx, none, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .ifnc \register, none
    \action mov, %\register, at
    .endif
    .set at, at + 8
    .endr
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \action movups, %xmm\i, 128+16*\i
    .endr
.endm
.macro load move, register, offset
    \move current_machine + \offset(%rip), \register
.endm
.macro store move, register, offset
    \move \register, current_machine + \offset(%rip)
.endm

run_current:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    push current_machine + 512(%rip)
    popf
    lea current_machine + 384(%rip), %rsi
    lea -136(%rsp), %rdi
    mov $16, %ecx
    rep movsq
    each_word load
    call *current_code(%rip)
    each_word store
    lea -136(%rsp), %rsi
    lea current_machine + 384(%rip), %rdi
    mov $16, %ecx
    rep movsq
    pushf
    pop current_machine + 512(%rip)
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret
    .popsection
)");

Machine::Machine() {
  std::iota(registers.begin(), registers.end(), 0xaaaaaaaaaaaaaa00);
  std::iota(vectors.begin(), vectors.end(), 0xbbbbbbbbbbbbbb00);
  std::iota(red_zone.begin(), red_zone.end(), 0xcccccccccccccc00);
}

Machine run(void (*code)(), Machine machine) {
  current_machine = machine;
  current_code = code;
  run_current();
  current_machine.flags &= kStatusFlags;
  return current_machine;
}

void expect_same(const Machine& actual, const Machine& expected) {
  EXPECT_EQ(actual.registers, expected.registers);
  EXPECT_EQ(actual.vectors, expected.vectors);
  EXPECT_EQ(actual.red_zone, expected.red_zone);
  EXPECT_EQ(actual.flags, expected.flags);
}

}  // namespace tandem::image
