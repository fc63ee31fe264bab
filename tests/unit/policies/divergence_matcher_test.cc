#include <fcntl.h>
#include <sys/socket.h>

#include "tests/unit/policies/divergence_support.h"

namespace tandem::rules {
namespace {

const Call kPid = call("getpid");
const Call kUid = call("getuid");
const Call kTime = call("gettimeofday");

// It must diverge without the rules, and go the same way however late the leader is.
std::string story_of(const std::string& rules, const Calls& leader, const Calls& follower,
                     Role role = Role::Voter) {
  EXPECT_TRUE(play({}, leader, follower).story.ends_with("DIVERGE"));
  const RuleSet set = rules_of(rules);
  std::string story = play(set, leader, follower, role).story;
  EXPECT_EQ(play(set, leader, follower, role, true).story, story);
  return story;
}

TEST(Divergences, Additive) {
  const std::string rules = "rule r: follower getuid -> run";
  EXPECT_EQ(story_of(rules, {kPid}, {kUid, kPid, kUid}), "run agree run agree");
  EXPECT_EQ(story_of(rules, {kPid}, {kTime, kPid}), "DIVERGE");
  EXPECT_EQ(play(rules_of(rules), {kUid}, {kUid, kUid, kUid}).uses["r"], 2);
}

TEST(Divergences, Subtractive) {
  EXPECT_EQ(story_of("rule r: leader getpid", {kPid, kTime}, {kTime}), "skip agree agree");
}

TEST(Divergences, Continuative) {
  const std::string rules = "rule r: both getpid as pid  many follower getpid -> pid";
  EXPECT_EQ(story_of(rules, {kPid, kTime, kPid}, {kPid, kPid, kPid, kTime, kPid, kPid}),
            "agree answer=100 answer=100 agree agree answer=102 agree");
  EXPECT_EQ(story_of(rules, {kPid, kTime}, {kPid, kTime, kPid}), "agree agree DIVERGE");
  EXPECT_EQ(play(rules_of(rules), {kPid}, {kPid, kPid, kPid}).uses["r"], 1);
  EXPECT_TRUE(play(rules_of(rules), {kPid}, {kPid}).uses.empty());
}

TEST(Divergences, Reordering) {
  const std::string rules =
      "rule r: leader getpid as pid  both gettimeofday  follower getpid -> pid";
  EXPECT_EQ(story_of(rules, {kPid, kTime}, {kTime, kPid}), "skip agree answer=100 agree");
  EXPECT_EQ(story_of(rules, {kPid, kTime}, {kTime}), "skip agree DIVERGE");
  EXPECT_EQ(story_of(rules, {kPid, kTime}, {kUid}), "DIVERGE");
}

TEST(Divergences, Mixing) {
  EXPECT_EQ(story_of("rule r: both getpid as pid  many both @time  follower getpid -> pid",
                     {kPid, kTime, kTime}, {kPid, kTime, kTime, kPid}),
            "agree agree agree answer=100 agree");
}

TEST(Divergences, RulesWithOnePrefixRunTogether) {
  const std::string rules = R"(
    rule short always: leader getpid  follower getpid -> run  follower getpid -> run
    rule long always:  leader getpid  follower getpid -> run  follower openat.read-only -> run
                       follower getpid -> run)";
  EXPECT_EQ(story_of(rules, {kPid}, {kPid, kPid}), "skip run run agree");
  EXPECT_EQ(story_of(rules, {kPid}, {kPid, opening("a"), kPid}), "skip run run run agree");
  EXPECT_EQ(story_of(rules, {kPid}, {kPid, opening("a")}), "skip run run DIVERGE");
  const std::map<std::string, int> uses{{"long", 1}};
  EXPECT_EQ(play(rules_of(rules), {kPid}, {kPid, opening("a"), kPid}).uses, uses);
}

TEST(Divergences, ARuleStartsOnlyIfItHasAPlaceForBothCalls) {
  const std::string rules = R"(
    rule a: follower getuid -> 1  both getpid
    rule b: follower getuid -> 2  both gettimeofday)";
  EXPECT_EQ(story_of(rules, {kTime}, {kUid, kTime}), "answer=2 agree agree");
  EXPECT_EQ(story_of(rules, {}, {kUid}), "DIVERGE");
}

TEST(Divergences, AKeptCallAnswersOnlyAnEqualOneAndBringsItsOutputs) {
  const RuleSet set = rules_of("rule r: both clock_gettime as t  follower clock_gettime -> t");
  const Call monotonic = call("clock_gettime", {1, 1});
  Matcher matcher(set, Role::Voter);
  EXPECT_TRUE(matcher.must_see(*monotonic.row));
  EXPECT_FALSE(matcher.must_see(*kPid.row));
  ASSERT_EQ(matcher.next(&monotonic, monotonic).action, Action::Agree);
  ASSERT_TRUE(matcher.needs_result());
  matcher.note_result({0, {"now"}});
  EXPECT_EQ(matcher.next(&kPid, call("clock_gettime", {0, 1})).action, Action::Diverge);
  EXPECT_EQ(matcher.next(&kPid, monotonic).result.outputs, std::vector<std::string>{"now"});
}

TEST(Divergences, SingleAlwaysStepsFitInAnywhereAndWaitForNobody) {
  const std::string rules = R"(
    rule swap: leader getpid as pid  both gettimeofday  follower getpid -> pid
    rule own always: follower getuid -> run)";
  EXPECT_EQ(story_of(rules, {kPid, kTime}, {kTime, kUid, kPid}), "skip agree run answer=100 agree");
  const RuleSet set = rules_of(rules);
  EXPECT_EQ(Matcher(set, Role::Voter).next(nullptr, kUid).action, Action::Run);
  EXPECT_EQ(Matcher(set, Role::Voter).next(nullptr, kPid).action, Action::NeedLeader);
}

TEST(Divergences, RulesForObserversDoNotApplyToVoters) {
  const std::string rules = "rule r for observers: follower write(2) -> report";
  EXPECT_EQ(story_of(rules, {}, {writing(2, "oops")}, Role::Observer), "report agree");
  EXPECT_EQ(story_of(rules, {}, {writing(2, "oops")}), "DIVERGE");
}

TEST(Divergences, WritesThatMayDifferGetTheirOwnSize) {
  const std::string rules = "rule r: both write(2, ~)";
  EXPECT_EQ(story_of(rules, {writing(2, "v1")}, {writing(2, "v1.1")}), "skip answer=4 agree");
  EXPECT_EQ(story_of(rules, {writing(2, "v1")}, {writing(2, "v2")}), "agree agree");
  EXPECT_EQ(story_of(rules, {writing(1, "v1")}, {writing(1, "v2")}), "DIVERGE");
}

bool takes(const std::string& pattern, const Call& candidate) {
  return rules_of("rule r: follower " + pattern + " -> EIO").rules[0].steps[0].find(candidate);
}

TEST(Conditions, OnNumbers) {
  EXPECT_TRUE(takes("read(< 200)", call("read", {199})));
  EXPECT_FALSE(takes("read(< 200)", call("read", {200})));
  EXPECT_TRUE(takes("read(1 or >= 0x10, _, not 0)", call("read", {16, 1, 5})));
  EXPECT_FALSE(takes("read(_, _, <= 200)", call("read", {0, 1, ~0ULL})));
  EXPECT_TRUE(takes("openat(AT_FDCWD, _, has O_CLOEXEC | O_NONBLOCK)",
                    call("openat read-only", {uint64_t(AT_FDCWD), 1, O_CLOEXEC | O_NONBLOCK | 4})));
  EXPECT_FALSE(takes("openat(_, _, has O_CLOEXEC | O_NONBLOCK)",
                     call("openat read-only", {0, 1, O_CLOEXEC})));
  EXPECT_TRUE(takes("gettimeofday(not NULL, NULL)", call("gettimeofday", {1, 0})));
}

TEST(Conditions, OnPathsPayloadsAndDescriptors) {
  EXPECT_TRUE(takes(R"(openat(_, "/dev/*random"))", opening("/dev/urandom")));
  EXPECT_FALSE(takes(R"(openat(_, "/dev/*random"))", opening("/dev/random.txt")));
  EXPECT_TRUE(takes(R"(write(_, "a\x00?\**\n"))", writing(1, std::string("a\0b*cd\n", 7))));
  EXPECT_FALSE(takes(R"(write(_, "\*"))", writing(1, "a")));
  Call log = writing(7, "text");
  EXPECT_FALSE(takes(R"(write("*.log"))", log));
  log.path_of = [](int fd) { return fd == 7 ? "/var/a.log" : ""; };
  EXPECT_TRUE(takes(R"(write("*.log"))", log));
}

TEST(Conditions, OnTheCallingLibrary) {
  Call asked = kPid;
  asked.libraries = [] { return std::vector<std::string>{"libc.so.6", "libssl.so.3"}; };
  EXPECT_TRUE(takes(R"(getpid from program or "libssl.so*")", asked));
  EXPECT_FALSE(takes("getpid from program", asked));
  EXPECT_FALSE(takes(R"(getpid not from "libssl*")", asked));
}

const char* const kCoalesce = "rule r: coalesce write(1) or writev(1) or sendto(1)";

TEST(Coalescing, GoesBothWaysAndAcrossCalls) {
  const Calls whole{writing(1, "abcd")};
  const Calls cut{writing(1, "a"), writing(1, "bcd", "writev")};
  EXPECT_EQ(story_of(kCoalesce, whole, cut), "answer=1 skip answer=3 agree");
  EXPECT_EQ(story_of(kCoalesce, cut, whole), "skip skip answer=4 agree");
  EXPECT_EQ(play(rules_of(kCoalesce), cut, whole).uses["r"], 1);
}

TEST(Coalescing, ApprovesNoByteThatTheFollowerHasNotShown) {
  EXPECT_EQ(story_of(kCoalesce, {writing(1, "ab")}, {writing(1, "a"), writing(1, "x")}),
            "answer=1 DIVERGE");
  EXPECT_EQ(story_of(kCoalesce, {writing(1, "ab")}, {writing(1, "a"), writing(1, "ab")}),
            "answer=1 DIVERGE");
  EXPECT_EQ(story_of(kCoalesce, {writing(1, "ab")}, {writing(1, "a")}), "answer=1 DIVERGE");
  EXPECT_EQ(story_of(kCoalesce, {writing(1, "a")}, {writing(1, "ab")}), "skip DIVERGE");
  EXPECT_EQ(story_of(kCoalesce, {writing(1, "a"), writing(1, "ab")}, {writing(1, "ab")}),
            "skip DIVERGE");
  Call urgent = writing(1, "a", "sendto");
  urgent.arguments[3] = MSG_OOB;
  EXPECT_EQ(story_of(kCoalesce, {urgent}, {writing(1, "a")}), "DIVERGE");
}

TEST(Calls, AreReadFromPayloadsThatMayBeCutShort) {
  const broker::PieceHeader header{2, 1};
  std::vector<uint8_t> payload(3 * 8 + sizeof header);
  payload[0] = payload[8] = 1;
  payload[16] = 2;
  std::copy_n(reinterpret_cast<const uint8_t*>(&header), sizeof header, &payload[24]);
  payload.push_back('h');
  const broker::Row& row = policies::row_named("write");
  EXPECT_FALSE(Call::parse(row, payload));
  payload.push_back('i');
  EXPECT_TRUE(Call::parse(row, payload)->equals(writing(1, "hi")));
}

}  // namespace
}  // namespace tandem::rules
