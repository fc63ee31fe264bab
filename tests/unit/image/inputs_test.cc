#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/call_table.h"
#include "ghumvee/platform/image/cpuid.h"
#include "tests/unit/image/live_code.h"
#include "tests/unit/image/machine.h"

TEST_CODE(R"(
.macro lone name, instruction:vararg
function \name
    \instruction
    .nops 3
    ret
end_function
.endm

bare inputs_start
    lone with_rdtsc, rdtsc
    lone with_rdtscp, rdtscp
    lone with_rdpid, rdpid %r9
    lone with_rdrand, rdrand %r11
    lone with_rdseed, rdseed %ecx
    lone with_rdrand16, rdrand %di
    lone with_pause, pause
    lone with_cpuid, cpuid

function spin_loop
1:  pause
    dec %edi
    jnz 1b
    ret
end_function

function twice_then_call
    rdtsc
    rdtsc
    mov $39, %eax
    bare twice_then_call_site
    syscall
    ret
end_function

function after_new_instructions
    jmp 1f
2:  rdtsc
    ret
1:  test %rsp, %rsp
    jnz 3f
    vpternlogd $0xde, 0x310f(%rax, %rbx), %ymm17, %ymm18
    kmovd %k1, %eax
    rdpkru
    rdsspq %rax
    vgf2p8affineqb $1, %zmm1, %zmm2, %zmm3
    bare hard_to_reach
    cpuid
3:  jmp 2b
end_function

function in_a_switch
    lea 1f(%rip), %rax
    jmp *%rax
1:  rdtsc
    ret
end_function

bare no_inputs_start
function inputs_in_operands
    movabs $0xa20ff9010f90f331, %rax
    and $0x0f, %eax
    xor %edx, %edx
    mov $0xf0c70f00, %ecx
    ret
    .byte 0x0f, 0x31, 0x0f, 0xa2, 0xeb, 0xfa
end_function
    .byte 0x0f, 0x31, 0xf3, 0x90, 0x0f, 0xa2
bare inputs_end
)");

extern "C" {
void inputs_start(), no_inputs_start(), inputs_end(), with_rdtsc(), with_rdtscp(), with_rdpid(),
    with_rdrand(), with_rdseed(), with_rdrand16(), with_pause(), with_cpuid(), twice_then_call(),
    twice_then_call_site(), hard_to_reach(), spin_loop(int);
uint32_t in_a_switch(), after_new_instructions();
}

namespace tandem::image {
namespace {

class HiddenInput : public testing::Test {
 protected:
  HiddenInput() {
    code.narrow_to(address_of(inputs_start), address_of(inputs_end));
    rewrite = code.rewrite_inputs();
  }

  [[nodiscard]] bool traps_at(void (*place)()) const {
    return std::ranges::count(rewrite.traps, address_of(place), &Trap::address) == 1;
  }

  LiveCode code{address_of(inputs_start)};
  Rewrite rewrite;
  Machine expected;
};

TEST_F(HiddenInput, RdtscAsksTheGate) {
  expected.registers[Rax] = kFakeTimestamp & 0xffffffff;
  expected.registers[Rdx] = kFakeTimestamp >> 32;
  expect_same(run(with_rdtsc), expected);
  EXPECT_FALSE(traps_at(with_rdtsc));

  expected.registers[Rcx] = 0;
  expect_same(run(with_rdtscp), expected);
}

TEST_F(HiddenInput, RdpidGivesZero) {
  expected.registers[R9] = 0;
  expect_same(run(with_rdpid), expected);
}

TEST_F(HiddenInput, RdrandFillsItsRegisterAtItsWidth) {
  const auto draw = [](void (*function)(), Register destination) {
    const Machine actual = run(function);
    Machine expected;
    expected.flags = kCarryFlag;
    expected.registers[destination] = actual.registers[destination];
    expect_same(actual, expected);
    return actual.registers[destination];
  };
  EXPECT_NE(draw(with_rdrand, R11) >> 32, draw(with_rdrand, R11) >> 32);
  EXPECT_EQ(draw(with_rdseed, Rcx) >> 32, 0);
  EXPECT_EQ(draw(with_rdrand16, Rdi) >> 16, expected.registers[Rdi] >> 16);
  EXPECT_EQ(code.gate.calls(SYS_getrandom), 4);
}

TEST_F(HiddenInput, RdrandReportsAFailure) {
  code.gate.answer_next_with(-ENOSYS);
  expected.flags = 0;
  expected.registers[R11] = 0;
  expect_same(run(with_rdrand), expected);
}

TEST_F(HiddenInput, PauseChangesNothingEvenWhenItYields) {
  for (int i = 0; i < 32; ++i) expect_same(run(with_pause), expected);
  EXPECT_EQ(code.gate.calls(broker::kSpinYield), 1);
}

TEST_F(HiddenInput, ASpinLoopYieldsEvery32ndTime) {
  spin_loop(330);
  EXPECT_EQ(code.gate.calls(broker::kSpinYield), 10);
}

TEST_F(HiddenInput, CpuidTraps) {
  ASSERT_TRUE(traps_at(with_cpuid));
  Machine before;
  before.registers[Rax] = 1;
  EXPECT_EQ(run(with_cpuid, before).registers[Rcx], replicated_cpuid(1, 0).ecx);
}

TEST_F(HiddenInput, NeighboursDoNotShareBytes) {
  EXPECT_FALSE(code.rewrite_syscall(address_of(twice_then_call_site)));
  twice_then_call();
  EXPECT_EQ(code.gate.calls(broker::kReadTimestamp), 2);
}

TEST_F(HiddenInput, IsFoundAfterInstructionsThatCapstoneLacks) {
  EXPECT_TRUE(traps_at(hard_to_reach));
  EXPECT_EQ(after_new_instructions(), kFakeTimestamp & 0xffffffff);
}

TEST_F(HiddenInput, IsFoundBehindAnIndirectJump) {
  EXPECT_EQ(in_a_switch(), kFakeTimestamp & 0xffffffff);
}

TEST_F(HiddenInput, OperandsAndTablesStayAsTheyAre) {
  for (const Patch& patch : rewrite.patches) EXPECT_LT(patch.address, address_of(no_inputs_start));
}

TEST(HiddenInputAtTheEndOfAMapping, Traps) {
  LiveCode code(address_of(with_rdtsc));
  code.narrow_to(address_of(with_rdtsc), address_of(with_rdtsc) + 2);
  EXPECT_EQ(code.rewrite_inputs().traps.size(), 1);
  EXPECT_EQ(run(with_rdtsc).registers[Rdx], kFakeTimestamp >> 32);
}

}  // namespace
}  // namespace tandem::image
