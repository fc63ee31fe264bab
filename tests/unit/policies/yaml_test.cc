#include <fmt/core.h>

#include "policies/values.h"
#include "tests/unit/policies/support.h"

namespace tandem::policies::yaml {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

std::string complaint(const std::string& text) {
  return error_of([&] { parse(text, "f"); });
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(Yaml, NamesBothLinesOfADuplicateKey) {
  EXPECT_EQ(complaint("a: 1\nb:\n  c: 1\n  'c': 2\n"),
            "f:4: duplicate key 'c', first given on line 3");
}

TEST(Yaml, CountsLinesWhateverEndsThem) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_TRUE(says(complaint(fmt::format("\xef\xbb\xbf# x{0}a: 1{0}a: 2{0}", end)), "f:3: dup"));
  }
}

TEST(Yaml, RefusesWhatIsNotYaml) {
  EXPECT_TRUE(says(complaint("a: 1\nb: [x\nc: 2\n"), "not valid YAML"));
  EXPECT_TRUE(says(complaint("a: 1\nb: *nothing\n"), "f:2: not valid YAML"));
  EXPECT_TRUE(says(complaint(", a"), "f:1: not valid YAML"));
  EXPECT_TRUE(
      says(complaint("a: 1\n\x04\nb: 2\n"), "f:2: not YAML text: it holds the byte '\\x04'"));
  EXPECT_TRUE(says(complaint("a: \"x\\0\"\n"), "f:1: text cannot hold a NUL"));
  EXPECT_TRUE(says(complaint("a: !include x\n"), "f:1: the tag '!include'"));
  EXPECT_TRUE(says(complaint("[a]: 1\n"), "f:1: expected a name as the key"));
  EXPECT_TRUE(says(complaint("a: 1\n---\nb: 2\n"), "f:3: a second YAML document"));
  EXPECT_TRUE(says(complaint("# nothing\n"), "f:1: there is nothing in it"));
}

TEST(Yaml, RefusesAnUnclosedQuote) {
  EXPECT_TRUE(says(complaint("a: 1\nb: \"x\nc: 2\n"), "f:2: not valid YAML"));
  EXPECT_TRUE(says(complaint("a: 1\nb: 'x\nc: 2\n"), "f:2: not valid YAML"));
}

TEST(Yaml, NamesCausesThatAreHardToSee) {
  EXPECT_EQ(complaint("a:\n\t- b: 1\n"), "f:2: not valid YAML: indent with spaces, not tabs");
  EXPECT_TRUE(says(complaint("a:\xc2\xa0x\nb: 1\n"), "f:1: not valid YAML: a no-break space"));
  EXPECT_TRUE(says(complaint("```yaml\na: 1\n```\n"), "at '```yaml'"));
}

TEST(Yaml, BoundsSize) {
  EXPECT_EQ(complaint(repeated("# 45678\n", 40000)),
            "f:32769: too large: the limit of 256 KiB ends here");
  EXPECT_TRUE(says(error_of([] { parse_file("/dev/zero"); }), "too large"));
}

TEST(Yaml, BoundsDepth) {
  EXPECT_EQ(complaint(repeated("[", 16) + repeated("]", 16)), "no error");
  EXPECT_EQ(complaint("a:\n  " + repeated("[", 50000)), "f:2: nested more than 16 levels deep");
  EXPECT_EQ(complaint(repeated("- ", 50000)), "f:1: nested more than 16 levels deep");
  std::string chain = "- &a0 []\n";
  for (int i = 1; i < 99; ++i) {
    chain += "- &a" + std::to_string(i) + " [*a" + std::to_string(i - 1) + "]\n";
  }
  EXPECT_TRUE(says(complaint(chain), "nested more than 16"));
}

TEST(Yaml, BoundsAliases) {
  std::string bomb = "- &a0 x\n";
  for (int i = 1; i < 10; ++i) {
    bomb += "- &a" + std::to_string(i) + " [" + repeated("*a" + std::to_string(i - 1) + ",", 10) +
            "]\n";
  }
  EXPECT_TRUE(says(complaint(bomb), "aliases expand to too much"));
  EXPECT_TRUE(says(complaint("a: &a [*a]\n"), "f:1: an alias cannot stand inside"));
}

TEST(Yaml, ExpandsAliasesAndMergeKeys) {
  const Node root = parse("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n", "f");
  EXPECT_EQ(root.at("b").at("x").text(), "1");
  EXPECT_EQ(root.at("b").at("y").text(), "3");
}

TEST(Yaml, ReadsUtf16) {
  EXPECT_EQ(parse("\xff\xfek\0:\0 \0v\0\r\0\n\0"s, "f").at("k").text(), "v");
}

TEST(Yaml, KeepsControlCharactersOutOfMessages) {
  EXPECT_EQ(error_of([] {
              parse("\"\\e[2J\\n\": 1", "f").expect_keys({"a", "b"});
            }),
            "f:1: unknown key '\\x1b[2J\\x0a'; expected a or b");
}

TEST(Values, Durations) {
  const auto read = [](const char* text) { return duration(scalar(text, "f"), {1ms, 1h}); };
  EXPECT_EQ(read("500ms"), 500ms);
  EXPECT_EQ(read("1.1s"), 1100ms);
  EXPECT_EQ(read("2 m"), 2min);
  EXPECT_EQ(read("1h"), 1h);
  for (const char* bad :
       {"10", "0s", "-1s", "2h", "0.5ms", "1,5s", "s", "", "nans", "1e99s", "1d"}) {
    EXPECT_TRUE(says(error_of([&] { read(bad); }), "a duration from 1ms to 1h")) << bad;
  }
}

TEST(Values, Integers) {
  EXPECT_EQ(integer(scalar("8", "f"), {1, 8}), 8);
  for (const char* bad : {"0", "9", "2.5", "two", "2x", "07", "0x2", "18446744073709551618"}) {
    EXPECT_TRUE(says(error_of([&] { integer(scalar(bad, "f"), {1, 8}); }), "from 1 to 8")) << bad;
  }
}

TEST(Values, SizesFractionsAndBooleans) {
  EXPECT_EQ(byte_size(scalar("4MiB", "f"), {1, 1 << 30}), 4 << 20);
  EXPECT_TRUE(says(error_of([] {
                     byte_size(scalar("4MB", "f"), {1, 1 << 30});
                   }),
                   "KiB, MiB or GiB"));
  EXPECT_EQ(fraction(scalar("25%", "f")), fraction(scalar(".25", "f")));
  EXPECT_TRUE(says(error_of([] { fraction(scalar("25", "f")); }), "such as 0.25 or 25%"));
  EXPECT_TRUE(boolean(scalar("True", "f")));
  EXPECT_FALSE(boolean(scalar("off", "f")));
}

}  // namespace
}  // namespace tandem::policies::yaml
