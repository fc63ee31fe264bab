#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <algorithm>

#include "ghumvee/platform/base/error.h"
#include "tests/unit/image/live_code.h"

TEST_CODE(R"(
.macro generator name, size
bare \name
    .nops \size - 1
    ret
    .type \name, @function
    .size \name, \size
.endm
    generator swapped_arguments, 8
    generator tiny_generator, 1
bare generators_end

function marked_hash
    endbr64
    movabs $0x1111000000000000, %rax
    add %rsi, %rax
    ret
end_function
    .type marked_hash, @function
bare marked_hash_end
)");

extern "C" {
int swapped_arguments(uint64_t length, void* buffer);
int tiny_generator(int, int, int, int, void* buffer, size_t length);
void generators_end();
uint64_t marked_hash(int, uint64_t address);
void marked_hash_end();
}

namespace tandem::image {
namespace {

class RandomBytes : public testing::Test {
 protected:
  RandomBytes() {
    code.narrow_to(address_of(swapped_arguments), address_of(generators_end));
    code.rewrite_inputs();
  }

  // Eight random bytes are as good as never all zero.
  [[nodiscard]] size_t filled_words() const {
    return buffer.size() - std::ranges::count(buffer, 0);
  }

  LiveCode code{address_of(swapped_arguments),
                {{.symbol = "swapped_arguments", .buffer_arg = 1, .length_arg = 0, .returns = 7},
                 {.symbol = "tiny_generator",
                  .buffer_arg = 4,
                  .length_arg = 5,
                  .returns = -1,
                  .length_is_size_t = true}}};
  std::array<uint64_t, 8> buffer{};
};

TEST_F(RandomBytes, FillsExactlyTheBuffer) {
  EXPECT_EQ(swapped_arguments(24, buffer.data()), 7);
  EXPECT_EQ(filled_words(), 3);
}

TEST_F(RandomBytes, WorksForAFunctionWithNoRoomForAJump) {
  EXPECT_EQ(tiny_generator(0, 0, 0, 0, buffer.data(), 16), -1);
  EXPECT_EQ(filled_words(), 2);
}

TEST_F(RandomBytes, IgnoresJunkAboveAnInt) {
  swapped_arguments(0xdeadbeef00000008, buffer.data());
  EXPECT_EQ(filled_words(), 1);
}

TEST_F(RandomBytes, MakesNoCallForAnEmptyOrNegativeLength) {
  EXPECT_EQ(swapped_arguments(0, nullptr), 7);
  EXPECT_EQ(swapped_arguments(0xffffffff, nullptr), 0);
  EXPECT_EQ(code.gate.calls(SYS_getrandom), 0);
}

TEST_F(RandomBytes, GoesOnAfterASignal) {
  code.gate.answer_next_with(-EINTR);
  swapped_arguments(24, buffer.data());
  EXPECT_EQ(filled_words(), 3);
}

TEST_F(RandomBytes, GoesOnAfterAShortRead) {
  code.gate.answer_next_with(8);
  swapped_arguments(24, buffer.data());
  EXPECT_EQ(buffer[0], 0);
  EXPECT_EQ(filled_words(), 2);
}

TEST_F(RandomBytes, NeverReturnsAnUnfilledBuffer) {
  code.gate.answer_next_with(-EPERM);
  EXPECT_EXIT(swapped_arguments(24, buffer.data()), testing::KilledBySignal(SIGILL), "");
}

TEST(Detours, NarrowAnArgumentWhereALandingMarkAndAWideConstantComeFirst) {
  LiveCode code(
      address_of(marked_hash),
      {{.symbol = "marked_hash", .replacement = Replacement::NarrowArgument, .narrowed_arg = 1}});
  code.narrow_to(address_of(marked_hash), address_of(marked_hash_end));
  code.rewrite_inputs();
  EXPECT_EQ(marked_hash(0, 0x7e00'1234'5678), 0x1111'0000'1234'5678);
}

TEST(Detours, MustNameArgumentsInRegisters) {
  EXPECT_THROW(CodeFiles({{.symbol = "f", .buffer_arg = 6}}), Error);
}

TEST(Detours, CoverOpenSsl) {
  void* library = dlopen("libcrypto.so.3", RTLD_NOW);
  if (library == nullptr) GTEST_SKIP() << dlerror();
  LiveCode code(address_of(dlsym(library, "RAND_bytes")));
  code.rewrite_inputs();

  uint64_t value = 0;
  for (const char* name : {"RAND_bytes", "RAND_priv_bytes", "RAND_pseudo_bytes"}) {
    EXPECT_EQ(reinterpret_cast<int (*)(void*, int)>(dlsym(library, name))(&value, 8), 1);
    EXPECT_NE(std::exchange(value, 0), 0);
  }
  for (const char* name : {"RAND_bytes_ex", "RAND_priv_bytes_ex"}) {
    using Function = int (*)(void*, void*, size_t, unsigned);
    EXPECT_EQ(reinterpret_cast<Function>(dlsym(library, name))(nullptr, &value, 8, 0), 1);
    EXPECT_NE(std::exchange(value, 0), 0);
  }
  EXPECT_EQ(code.gate.calls(SYS_getrandom), 5);
}

}  // namespace
}  // namespace tandem::image
