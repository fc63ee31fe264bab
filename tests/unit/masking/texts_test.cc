#include "ghumvee/features/masking/texts.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

namespace tandem::masking {
namespace {

constexpr std::array kWindows{broker::Window{0x5b04'0000'0000}, broker::Window{0x7cf8'0000'0000}};

Text text_in(broker::Window window, const std::string& text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {window, {bytes.begin(), bytes.end()}};
}

std::string spelled(uint64_t address, size_t form) {
  if (form == 0) return fmt::format("{:x}", address);
  if (form == 1) return fmt::format("{:X}", address);
  if (form == 2) return fmt::format("{}", address);
  return {reinterpret_cast<const char*>(&address), sizeof address};
}

TEST(Masking, FindsAndMasksAnAddressAnywhereInAnySpelling) {
  std::mt19937_64 random(1);
  for (size_t round = 0; round < 2000; ++round) {
    const std::string before(random() % 30, ' ');
    const std::string after(random() % 30, '.');
    const uint64_t offset = random() % broker::kWindowBytes;
    std::vector<Text> texts;
    for (const broker::Window window : kWindows) {
      texts.push_back(text_in(
          window, fmt::format("{}{}{}", before, spelled(window.base + offset, round % 4), after)));
      ASSERT_TRUE(spells_address(texts.back().bytes, window)) << round;
    }
    ASSERT_FALSE(spells_address(texts[0].bytes, kWindows[1])) << round;

    const std::string mask(texts[0].bytes.size() - before.size() - after.size(),
                           round % 4 == 3 ? '\0' : 'x');
    ASSERT_TRUE(mask_addresses(texts)) << round;
    for (const Text& text : texts)
      ASSERT_EQ(text.bytes, text_in({}, fmt::format("{}{}{}", before, mask, after)).bytes);
  }
}

bool can_mask(const std::string& first, const std::string& second) {
  std::array texts{text_in(kWindows[0], first), text_in(kWindows[1], second)};
  return mask_addresses(texts);
}

TEST(Masking, TakesOnlyEachReplicasOwnAddressOfOnePlace) {
  EXPECT_TRUE(can_mask("5b0400001000", "7cf800001000"));
  EXPECT_FALSE(can_mask("5b0400001000", "7cf800001008"));
  EXPECT_FALSE(can_mask("7cf800001000", "5b0400001000"));
  EXPECT_FALSE(can_mask("5b0400001000 a", "7cf800001000 b"));
  EXPECT_FALSE(can_mask("5b0400001000", "7cf800001000 "));
  EXPECT_FALSE(can_mask("5b04", "7cf8"));
}

TEST(Masking, LeavesWhatOnlyLooksLikeAnAddress) {
  std::array texts{text_in(kWindows[0], "5b0400002000 5b0400001000"),
                   text_in(kWindows[1], "5b0400002000 7cf800001000")};
  ASSERT_TRUE(mask_addresses(texts));
  EXPECT_EQ(texts[0].bytes, text_in({}, "5b0400002000 xxxxxxxxxxxx").bytes);
}

}  // namespace
}  // namespace tandem::masking
