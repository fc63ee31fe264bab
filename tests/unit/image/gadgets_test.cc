// Key gadgets vanish from live code, and the code still does what it did.
#include "ghumvee/platform/image/gadgets.h"

#include <gtest/gtest.h>

#include <array>

#include "ghumvee/platform/image/stub_writer.h"
#include "tests/unit/image/live_code.h"
#include "tests/unit/image/machine.h"

TEST_CODE(R"(
bare gadgets_start
function with_wrpkru
  wrpkru
  ret
end_function

// Saves xmm0 and the key's state, wipes xmm0, and restores both.
function with_xrstor_on_stack
  lea -8192(%rsp), %rsp
  push %rbp
  mov %rsp, %rbp
  and $-64, %rsp
  sub $8192, %rsp
  xor %edx, %edx
  .irp word, 0, 1, 2, 3, 4, 5, 6, 7
  mov %rdx, 576 + 8 * \word(%rsp)
  .endr
  mov $0x202, %eax
  xsave 64(%rsp)
  pxor %xmm0, %xmm0
  cmp %eax, %edx
  xrstor 64(%rsp)
  leave
  lea 8192(%rsp), %rsp
  ret
end_function

function across_instructions
  rol $15, %r14d
  add %ebp, %edi
  ret
end_function

function in_constants
  mov $0xef010f, %eax
  mov $0x2cae0f11, %r12d
  ret
end_function

function in_a_displacement
  lea 0x2fae0f(%rip), %rax
  ret
end_function

// The call's distance is 0x..2cae0f, and it is never taken.
function in_a_call
  .byte 0xe8, 0x0f, 0xae, 0x2c, 0x00
  ret
end_function
bare gadgets_end

function in_an_operand
  cmp $0xef010f, %eax
  ret
end_function
bare in_data
  .byte 0x0f, 0x01, 0xef
bare stubborn_end
)");

extern "C" void gadgets_start(), gadgets_end(), with_wrpkru(), with_xrstor_on_stack(),
    across_instructions(), in_constants(), in_a_displacement(), in_a_call(), in_an_operand(),
    in_data(), stubborn_end();

namespace tandem::image {
namespace {

ByteView between(void (*start)(), void (*end)()) {
  return {reinterpret_cast<const uint8_t*>(start), reinterpret_cast<const uint8_t*>(end)};
}

class KeyGadgets : public testing::Test {
 protected:
  KeyGadgets() { code.narrow_to(address_of(gadgets_start), address_of(gadgets_end)); }

  LiveCode code{address_of(gadgets_start)};
};

TEST_F(KeyGadgets, AreGoneFromCodeAndStubs) {
  ASSERT_EQ(find_gadgets(between(gadgets_start, gadgets_end)).size(), 7);
  const Rewrite rewrite = code.rewrite_inputs();
  EXPECT_FALSE(has_gadget(between(gadgets_start, gadgets_end)));
  EXPECT_FALSE(has_gadget(rewrite.stubs));
  EXPECT_TRUE(rewrite.gadgets.empty());
}

TEST_F(KeyGadgets, TheirInstructionsStillWork) {
  const std::array functions{with_xrstor_on_stack, across_instructions, in_constants,
                             in_a_displacement};
  std::vector<Machine> expected;
  expected.reserve(functions.size());
  for (const auto function : functions) expected.push_back(run(function));
  code.rewrite_inputs();
  for (size_t at = 0; at < functions.size(); ++at) {
    SCOPED_TRACE(at);
    expect_same(run(functions.at(at)), expected[at]);
  }
}

TEST_F(KeyGadgets, ACallStaysAndGoesThroughAStub) {
  const auto follow = [](uint64_t address) {
    return decode({reinterpret_cast<const uint8_t*>(address), kJumpBytes}, address).value();
  };
  const uint64_t target = follow(address_of(in_a_call)).target;
  code.rewrite_inputs();
  const Instruction call = follow(address_of(in_a_call));
  EXPECT_EQ(call.kind, Instruction::Kind::Call);
  EXPECT_EQ(follow(call.target).target, target);
}

TEST_F(KeyGadgets, AWrpkruFaults) {
  code.rewrite_inputs();
  EXPECT_EXIT(with_wrpkru(), testing::KilledBySignal(SIGILL), "");
}

TEST(KeyGadgetsThatMustStay, AreReported) {
  LiveCode code(address_of(in_an_operand));
  code.narrow_to(address_of(in_an_operand), address_of(stubborn_end));
  EXPECT_EQ(code.rewrite_inputs().gadgets,
            (std::vector{address_of(in_an_operand) + 1, address_of(in_data)}));
}

TEST(KeyGadgetSearch, FindsThemAtAnyOffset) {
  for (size_t offset = 0; offset < 200; ++offset) {
    Bytes bytes(offset, 0x0f);
    bytes.insert(bytes.end(), {0x0f, 0xae, 0xaf});
    ASSERT_EQ(find_gadgets(bytes), std::vector{offset});
  }
  EXPECT_FALSE(has_gadget(Bytes{0x0f, 0xae, 0xe8, 0x0f, 0x01, 0xee, 0x0f, 0x01}));
}

TEST(KeyGadgetSearch, PassesAnXrstorOnlyWithAllOfItsCheck) {
  const ByteView checked(kCheckedXrstor.start, kCheckedXrstor.size);
  ASSERT_LE(checked.size(), kGadgetContextBytes);
  EXPECT_FALSE(has_gadget(checked));
  EXPECT_TRUE(has_gadget(checked.first(checked.size() - 1)));
}

}  // namespace
}  // namespace tandem::image
