#include "policies/rules/reader.h"
#include "policies/text_file.h"
#include "tests/unit/policies/divergence_support.h"

namespace tandem::rules {
namespace {

using policies::error_of;
using policies::says;

void expect_errors(std::initializer_list<std::pair<std::string, std::string>> cases) {
  for (const auto& [text, message] : cases) {
    EXPECT_TRUE(says(error_of([&text = text] { rules_of(text); }), message)) << text;
  }
}

TEST(RuleFiles, MistakesGetTheirLineAndCause) {
  expect_errors({
      {"rule r:\n leader getpdi", "r.rules:3: unknown call 'getpdi'; did you mean 'getpid'?"},
      {"rule r: leader getpid\n folower getpid", ":3: unknown word 'folower'; did you mean 'foll"},
      {"rule r: leeder getpid", "unknown step 'leeder'; did you mean 'leader'?"},
      {"rule r: leader @tiem", "unknown class 'tiem'; did you mean 'time'?"},
      {"rule r: leader fcntl.F_SETDF", "did you mean 'F_SETFD'?"},
      {"rule r: leader read.all", "read has no operations"},
      {"rule r: leader fcntl(_, F_SETDF)", "unknown constant 'F_SETDF'; did you mean"},
      {"rule r: leader fcntl.F_SETFD(_, F_GETFD)", "no fcntl has these arguments"},
      {"rule r: follower getpid -> EPREM", "did you mean 'EPERM'?"},
      {"rule r: follower getpid -> -1", "written as its errno"},
      {"rule r: follower getpid\nrule s:", ":2: expected '->' and an answer"},
      {"rule r: leader getpid as pid follower getpid -> pdi", "did you mean 'pid'?"},
      {"rule r: leader getpid as pid follower getuid -> pid", "not the call that was kept as"},
      {"rule r: leader getpid as run", "the name 'run' is taken"},
      {"rule r: leader getpid -> 0", "only a 'follower' step has an answer"},
      {"rule r: leader getpid(1)", "argument 1 of getpid does not exist"},
      {"rule r: leader read(_, \"a\")", "argument 2 of read is no path, payload or descriptor"},
      {"rule r: leader read(_, 5)", "only NULL compares with it"},
      {"rule r: leader read(0x100000000)", "has only 32 bits"},
      {"rule r: leader read(99999999999999999999)", "is no 64-bit number"},
      {"rule r: leader read(1", "expected ')' after the arguments of read, not the end"},
      {"rule r: leader read(~)", "write _ and not ~"},
      {"rule r: leader write(_, \"\\d\")", "unknown escape '\\d'"},
      {"\nrule r: leader write(_, \"a)\n", ":3: this quote is not closed"},
      {"rule r: leader write(_, 'a')", "straight double quotes"},
      {"rule r: both getpid", "allows no difference"},
      {"rule r: coalesce write leader getpid", "'coalesce' is a rule of its own"},
      {"rule r: coalesce sendfile", "cannot be coalesced"},
      {"rule r: leader getpid\nrule r: leader getuid",
       ":3: there is a rule 'r' already, at r.rules:2"},
      {"leader getpid", "a step must be in a rule"},
      {"use asna", "unknown rule set 'asna'; did you mean 'asan'?"},
      {"use \"none.rules\"", "r.rules:2: cannot read 'none.rules': No such file"},
      {"environment \"A\"", "NAME=VALUE"},
      {"\x1b[2J", "stray character '\\x1b'"},
      {std::string(policies::kMaxFileBytes, ' '), "too large"},
  });
  EXPECT_TRUE(says(error_of([] { read_rules_text("", "r"); }), "r:1: expected 'version 1'"));
  EXPECT_TRUE(says(error_of([] { read_rules_text("version 2", "r"); }), "reads only 'version 1'"));
}

TEST(RuleFiles, WhatIsUnsafeIsRefusedWithTheReason) {
  expect_errors({
      {"rule r: leader unlink",
       "unlink is sensitive, so every voting replica must check all of it before the leader runs "
       "it; only a rule 'for observers' may do this"},
      {"rule r: leader @process", "is sensitive"},
      {"rule r: both read(_, _, ~)", "the leader's might not fit"},
      {"rule r: both execve(~)", "is sensitive"},
      {"rule r: follower mprotect -> run",
       "a voting replica may not run it unchecked; only a rule"},
      {"rule r: follower openat -> run", "as in openat.read-only"},
      {"rule r: follower write -> run", "an effect outside the follower"},
      {"rule r: follower write -> report", "only a rule 'for observers'"},
      {"rule r for observers: follower unlink -> run", "an effect outside the follower"},
      {"rule r for observers: follower kill -> run", "an effect outside the follower"},
      {"rule r for observers: leader fork", "no follower can leave it out"},
      {"rule r: follower exit_group -> 0", "never returns"},
      {"rule r: follower fork -> 0", "answer it with an errno"},
      {"rule r: both brk as b follower brk -> b", "changes the process"},
      {"private follower \"/\"", "cannot cover the root folder"},
      {"private follower \"/*/x\"", "cannot cover the root folder"},
      {"private leader \"/var/../etc\"", "hold '..'"},
      {"private follower \"//proc/self/mem\"", "/proc controls processes"},
  });
}

TEST(RuleFiles, ArgumentsPickTheOperation) {
  EXPECT_EQ(rules_of("rule r: leader fcntl(_, F_SETFD)").rules[0].steps[0].rows.count(), 1);
  EXPECT_EQ(rules_of("rule r: follower openat(_, _, O_RDONLY | O_CLOEXEC) -> run").rules.size(), 1);
  expect_errors({{"rule r: leader fcntl(_, not F_SETFD)", "is sensitive"}});
}

TEST(RuleFiles, PrivatePathsCoverWhatLiesBelowThem) {
  const RuleSet set = rules_of(R"(private follower "/var/log/*.debug" private leader "data/")");
  EXPECT_TRUE(set.find_private(Side::Follower, "/var/log/a.debug"));
  EXPECT_FALSE(set.find_private(Side::Follower, "/var/log/a/b.debug"));
  EXPECT_FALSE(set.find_private(Side::Leader, "/var/log/a.debug"));
  const std::string here = std::filesystem::current_path();
  EXPECT_TRUE(set.find_private(Side::Leader, here + "/data/a/b"));
  EXPECT_FALSE(set.find_private(Side::Leader, here + "/database"));
}

TEST(RuleFiles, UseEachOtherOnceAndFromTheirOwnFolder) {
  policies::TempFolder folder;
  folder.write("sub/b.rules", "version 1 use \"../a.rules\" rule b: leader getuid");
  const RuleSet set =
      read_rules({folder.write("a.rules", "version 1 rule a: leader getpid use \"sub/b.rules\""),
                  folder.path("sub/b.rules")});
  ASSERT_EQ(set.rules.size(), 2);
  EXPECT_EQ(set.rules[1].name, "b");
}

TEST(RuleFiles, ReadTheSameFromAnyEditor) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const RuleSet set = read_rules_text(
        fmt::format("\xef\xbb\xbfversion 1{0}# \xc3\xa9{0}rule r:{0}\tleader getpid", end), "r");
    EXPECT_EQ(set.rules.at(0).where.line, 3);
    EXPECT_TRUE(says(show(set), "rule r:\n\tleader getpid\n"));
  }
}

TEST(RuleFiles, BuiltInSetsGoTogetherAndGiveVotersNothing) {
  const policies::Names names = built_in_names();
  const RuleSet all = read_rules({names.begin(), names.end()});
  EXPECT_EQ(read_rules_text(show(all), "shown").rules.size(), all.rules.size());
  for (const Rule& rule : all.rules) EXPECT_FALSE(rule.applies_to(Role::Voter)) << rule.name;
}

TEST(RuleFiles, EveryExampleInTheManualLoads) {
  const std::string page = policies::read_text_file(TANDEM_SOURCE_DIR "/docs/rules.md", {});
  const std::string fence = "```rules\n";
  int examples = 0;
  for (size_t at = page.find(fence); at != page.npos; at = page.find(fence, at), ++examples) {
    at += fence.size();
    const std::string text = page.substr(at, page.find("```", at) - at);
    EXPECT_EQ(
        error_of([&] { text.starts_with("version") ? read_rules_text(text, "") : rules_of(text); }),
        "no error");
  }
  EXPECT_GT(examples, 3);
}

}  // namespace
}  // namespace tandem::rules
