#include <gtest/gtest.h>

#include "ghumvee/core/space/hidden_region.h"

namespace tandem::space {
namespace {

// A replica's copy is execute-only, which newer kernels let nobody but its tracer read.
TEST(KeyGadgets, IpmonHasOnlyTheTwoOfItsGate) {
  const image::Bytes image = ipmon_code(0x2000'0000'0000, 0x7000'0000'0000, true);
  const broker::Span code = ipmon_labels().code;
  int wrpkrus = 0;
  for (uint64_t at = code.start; at + 2 < code.end(); ++at) {
    if (image.at(at) != 0x0f) continue;
    const uint8_t opcode = image.at(at + 1);
    const uint8_t modrm = image.at(at + 2);
    if (opcode == 0x01 && modrm == 0xef) ++wrpkrus;
    const bool is_xrstor = opcode == 0xae && (modrm & 0x38) == 0x28 && modrm < 0xc0;
    EXPECT_FALSE(is_xrstor) << at;
  }
  EXPECT_EQ(wrpkrus, 2);
}

}  // namespace
}  // namespace tandem::space
