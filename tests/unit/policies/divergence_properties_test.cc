// What must hold under any rules that load, and any calls.
#include <fnmatch.h>

#include <random>

#include "tests/unit/policies/divergence_support.h"

namespace tandem::rules {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t below(size_t bound) { return random_() % bound; }
  template <typename T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  std::string word(const std::vector<std::string>& choices) { return pick(choices); }
  std::string text(const std::string& alphabet, size_t longest) {
    std::string result(below(longest + 1), ' ');
    for (char& c : result) c = alphabet[below(alphabet.size())];
    return result;
  }

  // Grown step by step, keeping each that the reader accepts.
  RuleSet rules(bool with_always) {
    std::string text = below(2) == 0 ? "" : "rule c: coalesce write\n";
    for (int piece = 0; piece < 24; ++piece) {
      const std::string always = with_always ? word({"", " always"}) : "";
      const std::string heading = below(2) == 0 ? ""
                                                : fmt::format("rule r{}{}{}: ", piece, always,
                                                              word({"", " for observers"}));
      const std::string side = word({"leader ", "follower ", "both "});
      std::string line = heading + word({"", "", "maybe ", "many "});
      line += side;
      line +=
          word({"getpid", "getuid", "write", "write(_, ~)", "unlink", "unlink(~)", "brk", "any"});
      line += side == "follower " ? " -> " + word({"run", "0", "EIO", "discard", "k"})
                                  : word({"", " as k"});
      line += '\n';
      if (policies::error_of([&] { rules_of(text + line); }) == "no error") text += line;
    }
    return rules_of(text);
  }

  Call any_call() {
    return pick<Call>({call("getpid"), call("getuid"), call("brk"), call("unlink", {below(2)}),
                       writing(1, text("ab", 2))});
  }
  Calls calls() {
    Calls result(below(8));
    for (Call& each : result) each = any_call();
    return result;
  }

 private:
  std::mt19937 random_;
};

TEST(RuleProperties, NoSensitiveCallPassesAVoterUncheckedOrRunsInIt) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const RuleSet set = dice.rules(true);
    Matcher matcher(set, Role::Voter);
    Call follower = dice.any_call();
    for (int turn = 0; turn < 300; ++turn) {
      const Call leader = dice.any_call();
      const Action action = matcher.next(&leader, follower).action;
      if (matcher.needs_result()) matcher.note_result({static_cast<int64_t>(dice.below(4)) - 1});
      if (is_sensitive(leader.row->call_class)) {
        ASSERT_NE(action, Action::Skip) << show(set);
        ASSERT_TRUE(action != Action::Agree || leader.equals(follower)) << show(set);
      }
      ASSERT_FALSE(action == Action::Run && is_sensitive(follower.row->call_class)) << show(set);
      if (action == Action::Diverge) matcher = Matcher(set, Role::Voter);
      if (action != Action::Skip) follower = dice.any_call();
    }
  }
}

TEST(RuleProperties, VerdictsDoNotDependOnTheLeadersSpeed) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const RuleSet set = dice.rules(true);
    for (int round = 0; round < 30; ++round) {
      const Calls leader = dice.calls();
      const Calls follower = dice.calls();
      ASSERT_EQ(play(set, leader, follower, Role::Observer).story,
                play(set, leader, follower, Role::Observer, true).story)
          << show(set);
    }
  }
}

TEST(RuleProperties, EqualReplicasNeedNoRuleThatIsNotAlways) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const RuleSet set = dice.rules(false);
    const Calls calls = dice.calls();
    const Played played = play(set, calls, calls, Role::Observer);
    EXPECT_EQ(played.story, play({}, calls, calls).story) << show(set);
    EXPECT_TRUE(played.uses.empty());
  }
}

// Writes a text in pieces, and goes on after a short write or an error as a program would.
class Writer {
 public:
  Writer(std::string text, Dice& dice) : text_(std::move(text)), dice_(dice) { wrote(0); }

  [[nodiscard]] Call next() const {
    return done_ == text_.size() ? call("exit_group")
                                 : writing(1, text_.substr(done_, end_ - done_));
  }
  void wrote(int64_t result) {
    done_ += std::max<int64_t>(result, 0);
    if (done_ == end_) end_ = std::min(text_.size(), end_ + 1 + dice_.below(8));
  }
  [[nodiscard]] size_t done() const { return done_; }

 private:
  std::string text_;
  Dice& dice_;
  size_t done_ = 0;
  size_t end_ = 0;
};

TEST(RuleProperties, CoalescingPassesEqualBytesAndNoOthers) {
  const RuleSet set = rules_of("rule c: coalesce write");
  for (unsigned seed = 0; seed < 2000; ++seed) {
    Dice dice(seed);
    const std::string text = "a" + dice.text("ab", 40);
    std::string other = text;
    const size_t flaw = seed % 2 == 0 ? text.size() : dice.below(text.size());
    if (flaw < text.size()) other[flaw] ^= 'a' ^ 'b';
    Writer leader(text, dice);
    Writer follower(other, dice);
    Matcher matcher(set, Role::Voter);
    Verdict verdict;
    for (;;) {
      const Call next = leader.next();
      verdict = matcher.next(&next, follower.next());
      if (verdict.action == Action::Answer) {
        follower.wrote(verdict.result.value);
        continue;
      }
      if (verdict.action == Action::Diverge || written_by(next) == nullptr) break;
      const size_t size = written_by(next)->size();
      ASSERT_LE(leader.done() + size, flaw) << seed;
      const auto result =
          dice.pick<int64_t>({int64_t(size), int64_t(1 + dice.below(size)), -EINTR});
      matcher.note_result({result});
      leader.wrote(result);
      if (verdict.action == Action::Agree) follower.wrote(result);
    }
    ASSERT_EQ(verdict.action, flaw < text.size() ? Action::Diverge : Action::Agree) << seed;
  }
}

TEST(RuleProperties, GlobsAgreeWithFnmatch) {
  Dice dice(1);
  for (int round = 0; round < 20000; ++round) {
    const std::string pattern = dice.text("ab*?", 6);
    const std::string text = dice.text("ab", 8);
    Glob glob;
    for (const char c : pattern) c == '*' || c == '?' ? glob.add_wildcard(c) : glob.add_byte(c);
    ASSERT_EQ(glob.matches(text), fnmatch(pattern.c_str(), text.c_str(), 0) == 0) << pattern;
  }
}

}  // namespace
}  // namespace tandem::rules
