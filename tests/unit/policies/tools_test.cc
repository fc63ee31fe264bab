#include <sstream>

#include "policies/learn.h"
#include "policies/show.h"
#include "tests/unit/policies/support.h"

namespace tandem::policies {
namespace {

using enum broker::Route;
using Fd = broker::FdKind;

TEST(Show, KeepsAnyDescriptionAndNameAsText) {
  Definition definition = read_policy("base");
  definition.name = "a\nrules: oops";
  definition.description = "x: \"y\" # \x1b[2J\n- z";
  const std::string text = show(definition);
  EXPECT_EQ(read_policy_text(text, "p.yaml").description, definition.description);
  EXPECT_EQ(text.find('\x1b'), std::string::npos);
}

TEST(Explain, GivesRouteRuleAndRiskForEachKind) {
  const Definition definition = read_policy_text(
      "version: 1\nrules:\n- {calls: write, route: relaxed}\n"
      "- {calls: write, kinds: socket, route: deny, errno: EPIPE}\n",
      "p.yaml");
  const std::string text = explain(definition, "write");
  EXPECT_TRUE(says(text, "on none, file, pipe, device, event: relaxed\n    rule:     p.yaml:3\n"));
  EXPECT_TRUE(says(text, "send or store any bytes"));
  EXPECT_TRUE(says(text, "on socket: deny (EPIPE)\n    rule:     p.yaml:4\n"));
  EXPECT_TRUE(says(text, "on proc: lockstep\n    rule:     p.yaml:3 asks for relaxed, but"));
}

TEST(Explain, TellsOperationsApart) {
  const Definition fast = read_policy("fast");
  EXPECT_TRUE(says(explain(fast, "openat", "read-only"), "route: relaxed"));
  EXPECT_TRUE(says(explain(fast, "openat", "create"), "lockstep or deny, because"));
  EXPECT_TRUE(says(error_of([&] { explain(fast, "openat", "craete"); }), "did you mean 'create'?"));
  EXPECT_TRUE(says(error_of([&] { explain(fast, "opnat"); }), "did you mean 'openat'?"));
}

TEST(Explain, KnowsEveryCall) {
  const Definition server = read_policy("server");
  for (const std::string_view call : call_names()) {
    EXPECT_TRUE(says(explain(server, call), "attacker:")) << call;
  }
}

constexpr const char* kEvents =
    R"({"schema":1,"event":"start","policy":"guarded"})"
    "\n"
    R"({"schema":1,"event":"exit","by_call":[)"
    R"({"call":"read","route":"relaxed","calls":90000,"kinds":["socket","proc"]},)"
    R"({"call":"read","route":"lockstep","calls":900,"kinds":["socket","proc"]},)"
    R"({"call":"writev","operation":"","route":"lockstep","calls":9000,"kinds":["socket"]},)"
    R"({"call":"pwrite64","route":"lockstep","calls":9000,"kinds":["file"]},)"
    R"({"call":"openat","operation":"read-only","route":"lockstep","calls":9000,"kinds":["none"]},)"
    R"({"call":"setsockopt","operation":"","route":"lockstep","calls":9000,"kinds":["socket"]},)"
    R"({"call":"munmap","route":"lockstep","calls":9000,"kinds":[]},)"
    R"({"call":"accept4","route":"lockstep","calls":150,"kinds":["socket"]}]})"
    "\n";

Profile profile_of(const std::string& events) {
  std::istringstream stream(events);
  return read_profile(stream, "e");
}

TEST(Learn, MovesOnlyWhatIsHot) {
  const Profile profile = profile_of(kEvents);
  TempFolder folder;
  const std::string base = folder.write(
      "base.yaml", "version: 1\nextends: socket-ro\nrules: [{classes: write, route: lockstep}]");
  const Proposal proposal = learn(profile, load(base));
  EXPECT_EQ(profile.policy, "guarded");
  EXPECT_TRUE(same(from_text(proposal.yaml),
                   from_text("version: 1\nextends: " + base +
                             "\nrules:\n"
                             "- {calls: writev, kinds: socket, route: deferred}\n"
                             "- {calls: pwrite64, kinds: file, route: confirm}\n"
                             "- {calls: setsockopt, operations: other, route: deferred}\n"
                             "- {calls: openat, operations: read-only, route: relaxed}\n")));
  EXPECT_TRUE(says(proposal.yaml, "# munmap: 9000 calls, 19.5%. It stays in lockstep, because"));
  EXPECT_TRUE(says(proposal.yaml, "# read: 900 calls, 2.0%. It stays in lockstep, because"));
  EXPECT_TRUE(proposal.warnings.empty());
}

TEST(Learn, CountsInProcessCallsAgainstAStricterBase) {
  const Policy policy = from_text(learn(profile_of(kEvents), load("strict")).yaml);
  EXPECT_EQ(route_of(policy, "read", Fd::Socket), Relaxed);
  EXPECT_EQ(route_of(policy, "read", Fd::File), Lockstep);
  EXPECT_EQ(route_of(policy, "getpid"), Lockstep);
}

TEST(Learn, KeepsWhatTheBaseDenies) {
  TempFolder folder;
  const Policy base = load(folder.write(
      "a: #b.yaml",
      "version: 1\nrules: [{calls: [writev, setsockopt], kinds: socket, route: deny}]"));
  const Policy policy = from_text(learn(profile_of(kEvents), base).yaml);
  EXPECT_EQ(route_of(policy, "writev", Fd::Socket), Deny);
  EXPECT_EQ(route_of(policy, "setsockopt other", Fd::Socket), Deny);
}

TEST(Learn, ProposesAPolicyThatLoadsWhateverIsHot) {
  Profile profile;
  for (const broker::Row& row : broker::rows()) profile.usage[&row] = {1000, 0, kAllKinds};
  const Policy policy = from_text(learn(profile, load("strict"), {.share = 0}).yaml);
  for (const broker::Row& row : broker::rows()) {
    if (row.call_class != broker::Class::Write) continue;
    EXPECT_NE(std::ranges::min(policy.routes[index_of(row)].by_kind), Relaxed) << title_of(row);
  }
  EXPECT_EQ(route_of(policy, "dup"), Confirm);
}

TEST(Learn, WarnsOfDivergencesAndOfIdleRuns) {
  const std::string divergence = R"({"schema":1,"event":"divergence"})";
  EXPECT_TRUE(says(learn(profile_of(kEvents + divergence), load("guarded")).warnings.at(0),
                   "1 divergence"));
  const Proposal idle = learn(profile_of(kEvents), load("guarded"), {.calls = 1'000'000});
  EXPECT_TRUE(says(idle.warnings.at(0), "no hot call"));
  EXPECT_TRUE(same(from_text(idle.yaml), load("guarded")));
}

TEST(Profile, SumsRuns) {
  const Profile profile = profile_of(std::string(kEvents) + "\r\n" + kEvents);
  EXPECT_EQ(profile.runs, 2);
  EXPECT_EQ(profile.usage.at(&row_named("writev")).lockstep_calls, 18000);
}

TEST(Profile, MistakesNameLineAndCause) {
  const auto complaint = [](const std::string& text) {
    return error_of([&] { profile_of(text); });
  };
  const std::string exit = R"({"schema":1,"event":"exit","by_call":)";
  EXPECT_TRUE(says(complaint(""), "e: no exit event"));
  EXPECT_TRUE(says(complaint(kEvents + exit), "e:3: not a JSON object"));
  EXPECT_TRUE(says(complaint(R"({"schema":2,"event":"exit"})"), "e:1: this tandem reads only"));
  EXPECT_TRUE(says(complaint(exit + "[7]}"), "lacks the string 'route'"));
  EXPECT_TRUE(
      says(complaint(exit + R"([{"call":"read","route":"lockstep","calls":-1}]})"), "'calls'"));
  EXPECT_TRUE(says(complaint(exit + R"([{"call":"x\ny","route":"lockstep"}]})"), "call 'x\\x0ay'"));
  EXPECT_TRUE(says(error_of([] { read_profile("/dev/zero"); }), ":1: this line is too long"));
  EXPECT_TRUE(says(error_of([] { read_profile("/"); }), "Is a directory"));
}

}  // namespace
}  // namespace tandem::policies
