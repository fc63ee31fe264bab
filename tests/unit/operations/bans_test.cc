#include "ghumvee/features/operations/bans.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace tandem::operations {
namespace {

using namespace std::chrono_literals;

IpAddress address(const std::string& text) { return IpAddress::parse(text).value_or(IpAddress{}); }

bool covers(const std::string& network, const std::string& text) {
  const std::optional<IpNetwork> parsed = IpNetwork::parse(network);
  return parsed && parsed->contains(address(text));
}

TEST(Networks, HoldWhatTheirPrefixSays) {
  EXPECT_TRUE(covers("192.0.2.0/25", "192.0.2.127"));
  EXPECT_FALSE(covers("192.0.2.0/25", "192.0.2.128"));
  EXPECT_TRUE(covers("192.0.2.7", "::ffff:192.0.2.7"));
  EXPECT_FALSE(covers("192.0.2.7", "192.0.2.6"));
  EXPECT_TRUE(covers("2001:db8::/32", "2001:db8:1::1"));
  EXPECT_TRUE(covers("0.0.0.0/0", "192.0.2.1"));
  EXPECT_FALSE(covers("0.0.0.0/0", "::1"));
}

TEST(Networks, AreNotGuessedFromOtherText) {
  for (const char* text : {"", "proxy", "192.0.2", "192.0.2.1/", "192.0.2.1/33", "192.0.2.1/-1",
                           "::1/129", "192.0.2.1/8x", "192.0.2.1:80", "[::1]", "192.0.2.010"})
    EXPECT_FALSE(IpNetwork::parse(text)) << text;
}

TEST(Bans, LastTheirTimeFromTheLatestOffence) {
  Bans bans({10s, {}});
  const Bans::Clock::time_point start;
  bans.add(address("::1"), start);
  bans.add(address("::1"), start + 5s);
  EXPECT_TRUE(bans.refuses(address("::1"), start + 14s));
  EXPECT_FALSE(bans.refuses(address("::2"), start + 14s));
  EXPECT_FALSE(bans.refuses(address("::1"), start + 15s));
  EXPECT_EQ(bans.refused(), 1);
  bans.expire(start + 15s);
  EXPECT_TRUE(bans.table().empty());
}

TEST(Bans, AFullTableLosesItsOldest) {
  Bans bans({1h, {}});
  Bans::Clock::time_point now;
  for (size_t host = Bans::kCapacity + 1; host > 0; --host)
    bans.add(address(fmt::format("2001:db8::{:x}", host)), now += 1ms);
  EXPECT_EQ(bans.table().size(), Bans::kCapacity);
  EXPECT_FALSE(bans.refuses(address("2001:db8::1001"), now));
  EXPECT_TRUE(bans.refuses(address("2001:db8::1000"), now));
  EXPECT_TRUE(bans.refuses(address("2001:db8::1"), now));
}

}  // namespace
}  // namespace tandem::operations
