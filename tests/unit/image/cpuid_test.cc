#include "ghumvee/platform/image/cpuid.h"

#include <cpuid.h>
#include <gtest/gtest.h>

namespace tandem::image {
namespace {

CpuidAnswer host(uint32_t leaf, uint32_t subleaf) {
  CpuidAnswer answer;
  __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
  return answer;
}

TEST(Cpuid, HidesOnlyTheFeaturesThatDiffer) {
  EXPECT_EQ(replicated_cpuid(1, 0).ecx, host(1, 0).ecx & ~bit_RDRND);
  EXPECT_EQ(replicated_cpuid(1, 0).edx, host(1, 0).edx);
  EXPECT_EQ(replicated_cpuid(7, 0).ebx, host(7, 0).ebx & ~(bit_RDSEED | bit_RTM | bit_HLE));
  EXPECT_EQ(replicated_cpuid(7, 0).ecx, host(7, 0).ecx & ~(bit_RDPID | bit_WAITPKG));
}

TEST(Cpuid, DoesNotTellTheCore) {
  EXPECT_EQ(replicated_cpuid(1, 0).ebx >> 24, 0);
  for (const uint32_t leaf : {0xbU, 0x1fU, 0x80000026U})
    EXPECT_EQ(replicated_cpuid(leaf, 1).edx, 0);
  EXPECT_EQ(replicated_cpuid(0x8000001e, 0).eax, 0);
}

TEST(Cpuid, IgnoresEcxUnlessTheLeafHasSubleaves) {
  EXPECT_EQ(replicated_cpuid(1, 0xdeadbeef).ecx, replicated_cpuid(1, 0).ecx);
  EXPECT_EQ(replicated_cpuid(0, 0xdeadbeef).ebx, host(0, 0).ebx);
  EXPECT_EQ(replicated_cpuid(0xd, 2).eax, host(0xd, 2).eax);
}

TEST(Cpuid, AnswersZeroBeyondTheLastLeaf) {
  for (const uint32_t leaf : {host(0, 0).eax + 1, 0x12345678U, ~0U}) {
    const CpuidAnswer answer = replicated_cpuid(leaf, 0);
    EXPECT_EQ(answer.eax | answer.ebx | answer.ecx | answer.edx, 0) << leaf;
  }
}

}  // namespace
}  // namespace tandem::image
