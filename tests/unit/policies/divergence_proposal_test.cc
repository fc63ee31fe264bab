#include "policies/rules/proposal.h"
#include "tests/unit/policies/divergence_support.h"

namespace tandem::rules {
namespace {

using policies::says;

// The proposal must load, and must carry the two runs to their end.
std::string proposal_that_covers(const Difference& difference) {
  std::string text = propose({difference});
  Calls leader = difference.leaders;
  Calls follower = difference.followers;
  for (Calls* calls : {&leader, &follower}) {
    if (difference.before) calls->insert(calls->begin(), *difference.before);
  }
  EXPECT_TRUE(play(read_rules_text(text, "proposal"), leader, follower).story.ends_with("agree"))
      << text;
  return text;
}

TEST(Proposals, CoverWhatTheyWereMadeFrom) {
  EXPECT_TRUE(
      says(proposal_that_covers({{}, {call("getpid")}, {call("getuid")}}), "leader getpid"));
  EXPECT_TRUE(says(proposal_that_covers({call("getpid"), {}, {call("getpid")}}), "-> first"));
  EXPECT_TRUE(says(proposal_that_covers({{}, {}, {call("fcntl F_SETFD")}}), "fcntl.F_SETFD -> 0"));
  EXPECT_TRUE(
      says(proposal_that_covers({{}, {}, {opening("/a\n\"*")}}), R"((_, "/a\n\"\*") -> run)"));
  EXPECT_TRUE(says(proposal_that_covers({{}, {writing(2, "v1")}, {writing(2, "v2")}}),
                   "bytes leave unchecked.\nrule unlike-write-1:\n  both write(2, ~)"));
  EXPECT_TRUE(says(
      proposal_that_covers({{}, {writing(1, "ab")}, {writing(1, "a"), writing(1, "b", "writev")}}),
      "coalesce write(1)"));
}

TEST(Proposals, MakeAFileThatOneSideWritesPrivate) {
  const RuleSet set = read_rules_text(
      propose({{{}, {}, {opening("/tmp/a.txt", "create"), writing(3, "hi"), call("close", {3})}}}),
      "proposal");
  EXPECT_TRUE(set.find_private(Side::Follower, "/tmp/a.txt"));
  EXPECT_TRUE(set.rules.empty());
}

TEST(Proposals, GiveVotersNothingSensitiveAndSayWhy) {
  const std::string text = propose({{{}, {call("unlink")}, {call("kill"), call("brk")}}});
  EXPECT_TRUE(says(text, "# Not allowed: follower kill -> run\n# kill could have an effect"));
  const RuleSet set = read_rules_text(text, "proposal");
  ASSERT_EQ(set.rules.size(), 1);
  EXPECT_TRUE(set.rules[0].is_for_observers);
}

TEST(Proposals, LoadWhateverTheCall) {
  for (const broker::Row& row : broker::rows()) {
    const Call any{&row};
    const std::string text = propose({{{}, {any}, {}}, {any, {}, {any}}});
    EXPECT_EQ(policies::error_of([&] { read_rules_text(text, "proposal"); }), "no error") << text;
  }
}

}  // namespace
}  // namespace tandem::rules
