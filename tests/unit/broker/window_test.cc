#include "broker/window.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace tandem::broker {
namespace {

constexpr uint64_t kBase = 0x2000'0000'0000;

TEST(Window, TranslatesOneToOne) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 10'000; ++round) {
    const Window window{kBase, static_cast<uint32_t>(random()), static_cast<uint16_t>(round % 8)};
    const uint64_t edge = random() % (kWindowBytes / kCodeSlotBytes / 4) * kCodeSlotBytes;
    const uint64_t address = kBase + edge + random() % (64 * kPageBytes) - 32 * kPageBytes;
    ASSERT_EQ(window.to_local(window.to_portable(address)), address);
  }
}

TEST(Window, GivesEachReplicaOtherLowBytesInEveryCodeSlot) {
  for (uint64_t slot = kCodeZone.start; slot < kCodeZone.end(); slot += kCodeSlotBytes) {
    std::set<uint16_t> low_bytes;
    for (uint16_t rank = 0; rank < 8; ++rank) {
      low_bytes.insert(Window{kBase, 7, rank}.to_local(kPortableWindow.start + slot + 0x123));
    }
    ASSERT_EQ(low_bytes.size(), 8);
  }
}

TEST(Window, ShiftsNothingOutsideTheCodeZone) {
  const Window window{kBase, 7, 3};
  for (const uint64_t offset : {kCodeZone.start - 1, kCodeZone.end()}) {
    EXPECT_EQ(window.to_local(kPortableWindow.start + offset), kBase + offset);
  }
}

}  // namespace
}  // namespace tandem::broker
