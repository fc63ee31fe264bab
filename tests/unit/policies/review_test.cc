// `policy diff`, the warnings of `policy check`, and allowlists.
#include <gmock/gmock.h>

#include <sstream>

#include "policies/diff.h"
#include "policies/learn.h"
#include "policies/presets.h"
#include "policies/twins.h"
#include "policies/warnings.h"
#include "tests/unit/policies/support.h"

namespace tandem::policies {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> warnings_for(const std::string& rules) {
  return warnings_about(read_policy_text("version: 1\nrules:\n" + rules, "p.yaml"));
}

TEST(Diff, ListsFirstWhatIsWeaker) {
  const Policy before = from_rules(R"(
- {calls: [mkdir, rmdir, sync], route: deny}
- {calls: socket, families: [AF_PACKET, AF_ALG], route: kill}
)");
  const Policy after = from_rules(R"(
- {calls: [mkdir], route: kill}
- {calls: [rmdir], route: deny, errno: EROFS}
- {calls: [read, readv], kinds: pipe, route: relaxed}
- {calls: socket, families: AF_ALG, route: kill}
lead: {time: 1s, records: 8}
)");
  EXPECT_EQ(diff(before, after), R"(weaker:
  deny (EPERM) to lockstep: sync
  kill to lockstep for AF_PACKET: socket
  lockstep to relaxed on pipe: read, readv
  lead time: 50ms to 1s
stricter:
  deny (EPERM) to kill: mkdir
  lead records: 16384 to 8
neither weaker nor stricter:
  deny (EPERM) to deny (EROFS): rmdir
)");
  EXPECT_EQ(diff(after, after), "no difference\n");
  EXPECT_THAT(diff(load("fast"), load("strict")), testing::StartsWith("nothing is weaker\n"));
}

TEST(Diff, FindsWherePatternsOverlap) {
  const std::string keys = "- {calls: execve, paths: /k/key*, route: deny}\n";
  EXPECT_EQ(diff(from_rules(keys),
                 from_rules(keys + "- {calls: execve, paths: '**/*.pem', route: lockstep}")),
            "weaker:\n  deny (EPERM) to lockstep for /k/key.pem: execve\n");
  EXPECT_FALSE(first_looser_verdict(from_rules(keys),
                                    from_rules("- {calls: execve, paths: /k/**, route: kill}")));
}

TEST(Diff, TakesWhatItCannotCompareForWeaker) {
  const Policy tangled =
      from_rules("- {calls: execve, paths: '/*a????????????????????z', route: deny}");
  EXPECT_THAT(diff(load("strict"), tangled), testing::StartsWith("weaker:\n  some patterns"));
}

TEST(Diff, KnowsThatExemptionsAreWeakerThanTheCourier) {
  const Policy exempting = from_text(R"({version: 1, extends: guarded, temporal: {threshold: 9,
    share: 0.5, window: {min: 1ms, max: 2ms}, exempt: [{calls: write, kinds: socket}]}})");
  EXPECT_EQ(diff(load("guarded"), exempting),
            "weaker:\n  deferred to lockstep with exemptions on socket: write\n");
}

TEST(Warnings, NoPresetHasOne) {
  for (const Preset& preset : presets())
    EXPECT_THAT(warnings_about(read_policy(std::string(preset.name))), IsEmpty()) << preset.name;
}

TEST(Warnings, TellOfShadowedRules) {
  EXPECT_THAT(warnings_for("- {calls: sync, route: deny}\n- {classes: sync, route: relaxed}"),
              ElementsAre(testing::MatchesRegex("p.yaml:3: this rule is shadowed.* p.yaml:4")));
  const std::string narrow = "- {classes: process, paths: /a/*.sh, route: lockstep}\n";
  const std::string wide = "- {classes: process, paths: /a/**, route: deny}\n";
  EXPECT_THAT(warnings_for(narrow + wide), ElementsAre(HasSubstr(":3: this rule is shadowed")));
  EXPECT_THAT(warnings_for(wide + narrow), IsEmpty());
}

TEST(Warnings, TellOfAnInheritedRuleOnlyIfARefusalIsLost) {
  TempFolder folder;
  folder.write(
      "parent.yaml",
      "version: 1\nrules:\n- {calls: sync, route: deny}\n- {calls: fsync, route: confirm}");
  const std::string child = folder.write(
      "child.yaml", "{version: 1, extends: parent.yaml, rules: [{classes: sync, route: relaxed}]}");
  EXPECT_THAT(warnings_about(read_policy(child)), ElementsAre(HasSubstr("parent.yaml:3: ")));
}

TEST(Warnings, TellOfOpenTwins) {
  for (const broker::Row& row : broker::rows()) EXPECT_NO_THROW(twins_of(row));
  EXPECT_THAT(warnings_for("- {calls: execve, route: kill}"),
              ElementsAre("p.yaml:3: this refuses execve, but leaves a twin open: execveat"));
  EXPECT_THAT(
      warnings_for("- {calls: [open, openat], operations: read-only, paths: /k, route: deny}"),
      ElementsAre(HasSubstr("open: open (create, write), openat (create, write), openat2")));
  EXPECT_THAT(warnings_for("- {calls: execveat, paths: /a/b, route: deny}\n"
                           "- {calls: execve, paths: /a/*, route: deny}"),
              ElementsAre(HasSubstr("p.yaml:4: ")));
  EXPECT_THAT(warnings_for("- {calls: [execve, execveat], route: deny}"), IsEmpty());
  EXPECT_THAT(warnings_for("- {classes: [open, filesystem], paths: /k, route: deny}"), IsEmpty());
}

TEST(Warnings, TellOfWhatNoProgramSurvives) {
  for (const char* rule :
       {"calls: exit_group, route: deny", "calls: rt_sigreturn, route: kill",
        "calls: brk, route: kill", "classes: memory, protection: PROT_EXEC, route: deny",
        "classes: [open, filesystem], paths: /lib/**, route: deny"}) {
    EXPECT_THAT(warnings_for(std::string("- {") + rule + "}"),
                ElementsAre(HasSubstr(", without which no ")));
  }
  EXPECT_THAT(warnings_for("- {calls: brk, route: deny}"), IsEmpty());
}

TEST(Allowlist, DeniesTheUnseenButNotTheVitalAndIsNowhereWeaker) {
  TempFolder folder;
  const Policy base = load(folder.write("base.yaml", R"({version: 1, extends: server, rules: [
    {classes: process, paths: /no/sh, route: kill}, {calls: openat, paths: /no/*, route: deny}]})"));
  std::istringstream events(
      R"({"schema":1,"event":"start","policy":"server"}
{"schema":1,"event":"start","policy":"server"}
{"schema":1,"event":"exit","by_call":[)"
      R"({"call":"openat","operation":"create","route":"lockstep","calls":1},)"
      R"({"call":"write","route":"deferred","calls":1},)"
      R"({"call":"mkdir","route":"deny","calls":1}]})");
  const Proposal proposal = learn_allowlist(read_profile(events, "events"), base);
  EXPECT_THAT(proposal.warnings, ElementsAre(HasSubstr("1 run(s) have no exit event")));
  const Policy learned = from_text(proposal.yaml);
  EXPECT_THAT(diff(base, learned), testing::StartsWith("nothing is weaker\n"));
  for (const char* title : {"mkdir", "execve", "openat read-only", "open create", "shmat"})
    EXPECT_EQ(learned.verdict(row_named(title), 0, {"/a"}).action, Action::Deny) << title;
  for (const char* title : {"openat create", "rt_sigreturn", "exit", "exit_group", "rdtsc",
                            "spin_yield", "munmap", "clock_gettime"})
    EXPECT_EQ(learned.verdict(row_named(title), 0, {"/a"}).action, Action::Run) << title;
  EXPECT_EQ(route_of(learned, "write", broker::FdKind::Socket), broker::Route::Deferred);
}

}  // namespace
}  // namespace tandem::policies
