#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/unit/image/live_code.h"
#include "tests/unit/image/machine.h"

// Each makes call 39, getpid. NAME_site is the `syscall`.
TEST_CODE(R"(
.macro site name
    bare \name\()_site
    syscall
.endm

function far_from_padding
    .fill 130, 1, 0xfc
    ret
end_function

function plain
    mov $39, %eax
    site plain
    ret
end_function

function guarded
    mov $39, %eax
    cmpb $0, skip_the_call(%rip)
    jne 1f
    xor %edx, %edx
    site guarded
1:  ret
end_function

function rip_relative
    movl $39, %eax
    cmpl $0x01020304, magic(%rip)
    site rip_relative
    sete %al
    movzbl %al, %eax
    ret
end_function

// The last five bytes before the call read as `mov $n,%eax`.
function lookalike
    mov $39, %eax
    lea 0x12345678(%rax, %rdi, 4), %rdx
    site lookalike
    mov %rdx, %rax
    ret
end_function

function operand
    mov $0x050f9090, %eax
    ret
end_function

function after_call
    call plain
    xor %eax, %eax
    mov $39, %al
    site after_call
    ret
end_function

function entered_by_loop
    mov $39, %edx
    mov $3, %esi
1:  mov %edx, %eax
    site entered_by_loop
    dec %esi
    jnz 1b
    ret
end_function

function entered_from_neighbour
    mov $39, %edx
2:  mov %edx, %eax
    site entered_from_neighbour
    ret
end_function
function neighbour
    jmp 2b
end_function

function entered_from_cold_part
    mov $39, %edx
3:  mov %edx, %eax
    site entered_from_cold_part
    ret
end_function

function with_jump_table
    mov $39, %edx
    mov %edx, %eax
    site with_jump_table
    mov $39, %eax
    site lone_mov
    jmp *%rdi
end_function

function with_landing_pads
    .cfi_lsda 0x1b, magic
    mov $39, %edx
    mov %edx, %eax
    site with_landing_pads
    ret
end_function

bare unlisted
    mov $39, %eax
    site unlisted
    ret

bare only_a_symbol
    mov $39, %eax
    site only_a_symbol
    ret
    .type only_a_symbol, @function
    .size only_a_symbol, . - only_a_symbol

bare go_function
    mov $39, %eax
    site go_function
    ret
4:  .pushsection .gopclntab, "aw"
    .long 0xfffffff1, 0x08010000
    .quad 1, 0, go_function, 0, 0, 0, 0, 72
    .long 0, 0, 4b - go_function, 0
    .popsection

// Keeps the sites above out of the reach of any padding.
function cold_part
    .fill 130, 1, 0xfc
    jmp 3b
end_function

function near_padding
    mov $39, %edx
    mov $3, %esi
1:  mov %edx, %eax
    site near_padding
    dec %esi
    jnz 1b
    ret
end_function
    .nops 8
function after_padding
    ret
end_function
)");

extern "C" {
bool skip_the_call = false;
extern const uint32_t magic = 0x01020304;
void plain(), plain_site(), guarded_site(), rip_relative_site(), lookalike_site(), operand(),
    after_call_site(), entered_by_loop_site(), entered_from_neighbour_site(),
    entered_from_cold_part_site(), with_jump_table_site(), lone_mov_site(),
    with_landing_pads_site(), unlisted_site(), only_a_symbol_site(), go_function_site(),
    near_padding_site();
int guarded(), rip_relative(), only_a_symbol(), go_function(), near_padding();
uint64_t lookalike(uint64_t);
}

namespace tandem::image {
namespace {

class SyscallSite : public testing::Test {
 protected:
  bool rewrite(void (*site)()) { return code.rewrite_syscall(address_of(site)).has_value(); }
  [[nodiscard]] uint64_t calls() const { return code.gate.calls(SYS_getpid); }

  LiveCode code{address_of(plain)};
};

TEST_F(SyscallSite, ChangesOnlyWhatTheInstructionChanges) {
  Machine expected = run(plain);
  ASSERT_TRUE(rewrite(plain_site));
  const Machine actual = run(plain);
  expected.registers[R11] = actual.registers[R11];
  expect_same(actual, expected);
  EXPECT_EQ(calls(), 1);
}

TEST_F(SyscallSite, KeepsBothWaysOfAConditionalJump) {
  ASSERT_TRUE(rewrite(guarded_site));
  skip_the_call = false;
  EXPECT_EQ(guarded(), getpid());
  skip_the_call = true;
  EXPECT_EQ(guarded(), SYS_getpid);
  EXPECT_EQ(calls(), 1);
}

TEST_F(SyscallSite, RelocatesAnOperandThatAnImmediateFollows) {
  ASSERT_TRUE(rewrite(rip_relative_site));
  EXPECT_EQ(rip_relative(), 1);
  EXPECT_EQ(calls(), 1);
}

TEST_F(SyscallSite, IsNotFooledByAnOperandThatLooksLikeMov) {
  ASSERT_TRUE(rewrite(lookalike_site));
  EXPECT_EQ(lookalike(2), 0x12345678 + 39 + 8);
  EXPECT_EQ(calls(), 1);
}

TEST_F(SyscallSite, MustBeASyscallInstruction) {
  EXPECT_FALSE(code.rewrite_syscall(address_of(operand) + 3));
  EXPECT_FALSE(rewrite(plain));
  EXPECT_FALSE(code.rewrite_syscall(0));
}

TEST_F(SyscallSite, NeverCoversAPlaceThatControlCanEnter) {
  EXPECT_FALSE(rewrite(after_call_site));
  EXPECT_FALSE(rewrite(entered_by_loop_site));
  EXPECT_FALSE(rewrite(entered_from_neighbour_site));
  EXPECT_FALSE(rewrite(entered_from_cold_part_site));
  EXPECT_FALSE(rewrite(with_jump_table_site));
  EXPECT_FALSE(rewrite(with_landing_pads_site));
}

TEST_F(SyscallSite, CanReplaceOneWideInstructionInAnyFunction) {
  EXPECT_TRUE(rewrite(lone_mov_site));
}

TEST_F(SyscallSite, HopsThroughPaddingWhereOnlyAShortJumpFits) {
  ASSERT_TRUE(rewrite(near_padding_site));
  EXPECT_EQ(near_padding(), getpid());
  EXPECT_EQ(calls(), 3);
}

TEST_F(SyscallSite, NeedsAKnownFunction) {
  EXPECT_FALSE(rewrite(unlisted_site));
  ASSERT_TRUE(rewrite(only_a_symbol_site));
  ASSERT_TRUE(rewrite(go_function_site));
  EXPECT_EQ(only_a_symbol(), getpid());
  EXPECT_EQ(go_function(), getpid());
  EXPECT_EQ(calls(), 2);
}

TEST_F(SyscallSite, StaysInsideThePlacement) {
  code.narrow_to(address_of(plain) + 1, address_of(plain) + 100);
  EXPECT_FALSE(rewrite(plain_site));
}

}  // namespace
}  // namespace tandem::image
