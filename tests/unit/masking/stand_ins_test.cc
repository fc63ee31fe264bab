#include "ghumvee/features/masking/stand_ins.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

namespace tandem::masking {
namespace {

constexpr FileIdentity kPipe{1, 2};
constexpr std::array<broker::Window, 2> kTwoWindows{{{0x5600'0000'0000}, {0x7a04'0000'0000}}};

std::vector<std::byte> nothing_follows() { return {}; }

// Equal bytes, with addresses and other differences in them.
std::vector<Text> draw_texts(std::mt19937& draw) {
  std::vector<std::byte> common(8 + draw() % 100);
  for (std::byte& byte : common) byte = static_cast<std::byte>(draw());
  std::vector<Text> texts{{kTwoWindows[0], common}, {kTwoWindows[1], common}};
  for (size_t left = 1 + draw() % 4; left > 0; --left) {
    const size_t at = draw() % (common.size() - 7);
    const uint64_t offset = draw();
    for (Text& text : texts) {
      const uint64_t address = text.window.base + offset;
      std::memcpy(&text.bytes[at], &address, sizeof address);
    }
    if (draw() % 4 == 0) texts[1].bytes[draw() % common.size()] ^= std::byte{1};
  }
  return texts;
}

TEST(StandIns, GiveEachReplicaItsOwnBytesHoweverTheyAreRead) {
  std::mt19937 draw(1);
  bool is_watched = false;
  StandIns stand_ins([&is_watched](FileIdentity, bool holds_any) { is_watched = holds_any; });
  for (int round = 0; round < 500; ++round) {
    const std::vector<Text> written = draw_texts(draw);
    std::vector<Text> read = written;
    ASSERT_TRUE(stand_ins.hide(read, kPipe));
    const std::vector<std::byte> piped = read[0].bytes;
    ASSERT_EQ(piped, read[1].bytes);
    ASSERT_TRUE(is_watched);

    for (size_t at = 0, size = 0; at < piped.size(); at += size) {
      size = std::min<size_t>(1 + draw() % 20, piped.size() - at);
      const std::span<const std::byte> rest = std::span(piped).subspan(at + size);
      const auto peek = [rest] { return std::vector(rest.begin(), rest.end()); };
      for (const OwnBytes& own : stand_ins.find({&piped[at], size}, kPipe, true, peek)) {
        for (size_t replica = 0; replica < read.size(); ++replica)
          std::ranges::copy(own.forms[replica].bytes, &read[replica].bytes[at + own.offset]);
      }
    }
    ASSERT_EQ(read[0].bytes, written[0].bytes);
    ASSERT_EQ(read[1].bytes, written[1].bytes);
    ASSERT_FALSE(is_watched);
  }
}

TEST(StandIns, HoldOnlyOnceAndOnlyInTheirPipe) {
  std::mt19937 draw(2);
  StandIns stand_ins([](FileIdentity, bool) {});
  std::vector<Text> texts = draw_texts(draw);
  const std::vector<std::byte> leaders = texts[0].bytes;
  ASSERT_TRUE(stand_ins.hide(texts, kPipe));
  const auto finds_any = [&](const std::vector<std::byte>& bytes, FileIdentity pipe) {
    return !stand_ins.find(bytes, pipe, true, nothing_follows).empty();
  };
  EXPECT_FALSE(finds_any(leaders, kPipe));
  EXPECT_FALSE(finds_any(texts[0].bytes, {1, 3}));
  EXPECT_TRUE(finds_any(texts[0].bytes, kPipe));
  EXPECT_FALSE(finds_any(texts[0].bytes, kPipe));
}

}  // namespace
}  // namespace tandem::masking
