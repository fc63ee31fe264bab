#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <random>

#include "policies/diff.h"
#include "policies/show.h"
#include "tests/unit/policies/support.h"

namespace tandem::policies {
namespace {

bool glob_matches(const std::string& pattern, const std::string& path) {
  PathGlobs globs;
  globs.add(pattern);
  return globs.match(path);
}

Action action_on(const Policy& policy, const std::string& title, const Facts& facts) {
  return policy.verdict(row_named(title), 0, facts).action;
}

TEST(PathGlobs, TwoStarsStandForAnyNumberOfNames) {
  for (const char* path : {"/a", "/a/b", "/a/.b/c"}) EXPECT_TRUE(glob_matches("/a/**", path));
  for (const char* path : {"/", "/ab", "/b/a"}) EXPECT_FALSE(glob_matches("/a/**", path));
  for (const char* path : {"/a/z", "/a/b/c/z"}) EXPECT_TRUE(glob_matches("/a/**/z", path));
  EXPECT_FALSE(glob_matches("/a/**/z", "/a/bz"));
  EXPECT_TRUE(glob_matches("/**", "/") && glob_matches("/", "/") && !glob_matches("/*", "/"));
}

TEST(PathGlobs, OtherWildcardsAreThoseOfFnmatch) {
  std::mt19937 random(1);
  const auto draw = [&random](const Names& parts) {
    std::string text = "/a";
    for (size_t left = random() % 5; left > 0; --left) text += parts[random() % parts.size()];
    return text;
  };
  for (int round = 0; round < 4000; ++round) {
    const std::string pattern = draw({"a", "b", "*a", "b*", "?", "[ab]", "[!a]", "/b", "\\*"});
    if (pattern.find("**") != std::string::npos) continue;
    const std::string path = draw({"a", "b", "*", "/b", "."});
    ASSERT_EQ(glob_matches(pattern, path),
              fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME) == 0)
        << pattern << " " << path;
  }
}

TEST(Conditions, TheLastRuleThatMatchesWinsAcrossFiles) {
  TempFolder folder;
  folder.write("parent.yaml", R"({version: 1, extends: server, rules: [
    {calls: openat, paths: /no/**, route: deny}, {calls: execve, paths: /no/sh, route: kill}]})");
  const Policy policy = load(folder.write("child.yaml", R"({version: 1, extends: parent.yaml,
    rules: [{calls: openat, paths: /no/*.txt, route: log}, {calls: execve, route: lockstep}]})"));
  EXPECT_EQ(action_on(policy, "openat read-only", {"/no/a"}), Action::Deny);
  EXPECT_EQ(action_on(policy, "openat read-only", {"/no/a.txt"}), Action::Log);
  EXPECT_EQ(action_on(policy, "openat read-only", {"/yes"}), Action::Run);
  EXPECT_FALSE(policy.asks_for_paths(row_named("execve")));
}

TEST(Conditions, TakeOnlyTheirOwnRowsToGhumveeAndWithoutExemptions) {
  const Policy policy = from_text(R"({version: 1, extends: server,
    rules: [{calls: socket, types: SOCK_RAW, route: deny}, {calls: read, kinds: pipe, route: log}],
    temporal: {threshold: 1, share: 0.5, window: {min: 1ms, max: 2ms},
               exempt: [{calls: [socket, read, dup]}]}})");
  for (const char* title : {"socket", "read"}) {
    EXPECT_EQ(kinds_on(routes_of(policy, title), broker::Route::Lockstep), kAllKinds);
    EXPECT_EQ(routes_of(policy, title).temporal, 0);
  }
  EXPECT_EQ(policy.clauses.size(), 2);
  EXPECT_FALSE(policy.asks_for_paths(row_named("rename")));
}

TEST(Conditions, FollowTheLinksInAPatternEvenIfTheyDangle) {
  TempFolder folder;
  std::filesystem::create_symlink("re[a]l/../real*", folder.path("link"));
  const Policy policy =
      from_rules("- {calls: execve, route: deny, paths: " + folder.path("link/*.sh") + "}");
  EXPECT_EQ(action_on(policy, "execve", {folder.path("real*/a.sh")}), Action::Deny);
  EXPECT_EQ(action_on(policy, "execve", {folder.path("really/a.sh")}), Action::Run);
}

TEST(Conditions, LetNoFileEscapeByANewName) {
  const Policy policy = from_rules(R"(
- {calls: openat, operations: read-only, paths: [/h/*/key], route: deny}
- {calls: openat, operations: [write, create], paths: [/e/**], route: kill}
- {calls: execve, route: deny}
- {calls: execve, paths: /b/*, route: lockstep}
)");
  const auto moving = [&](const char* from, const char* to, bool is_folder = false) {
    return policy.verdict_on_naming(from, to, is_folder).action;
  };
  EXPECT_EQ(moving("/t/a", "/t/b"), Action::Run);
  EXPECT_EQ(moving("/h/a", "/h/b", true), Action::Run);
  EXPECT_EQ(moving("/h/a", "/t/a"), Action::Run);
  EXPECT_EQ(moving("/h/a", "/t/a", true), Action::Deny);
  EXPECT_EQ(moving("/h", "/g", true), Action::Deny);
  EXPECT_EQ(moving("/t/a", "/b/a"), Action::Deny);
  EXPECT_EQ(moving("/t", "/b", true), Action::Deny);
  EXPECT_EQ(moving("/t/a", "/e/a"), Action::Kill);
  EXPECT_EQ(moving("/e/b", "/e/a"), Action::Kill);
  EXPECT_EQ(policy.verdict_on_truncating({"/e/a"}).action, Action::Kill);
  EXPECT_EQ(policy.verdict_on_truncating({"/h/a/key"}).action, Action::Run);
}

TEST(Conditions, MistakesAreNamedWithTheirLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"calls: open, paths: etc/x, route: deny", "must start with '/'"},
      {"calls: open, paths: /etc/, route: deny", "add '**'"},
      {"calls: open, paths: /a/../b, route: deny", "without '//', '.' and '..'"},
      {"calls: open, paths: /a/**.pem, route: deny", "'**' must be a whole name"},
      {"calls: open, paths: '/a[', route: deny", "'[' lacks its ']'"},
      {"calls: open, paths: '/a\\', route: deny", "a backslash needs"},
      {"calls: open, paths: [/a /b], route: deny", "it looks like several"},
      {"calls: open, paths: '/a.{x,y}', route: deny", "it looks like several"},
      {"calls: open, paths: [], route: deny", "not an empty list"},
      {"calls: open, paths: /a, route: relaxed", "can only be lockstep, log, deny or kill"},
      {"calls: unlink, paths: /a, route: deny", "not for unlink, only for creat, execve"},
      {"classes: time, types: SOCK_RAW, route: deny", "only for socket, socketpair"},
      {"calls: socket, families: INET6, route: deny", "AF_INET6"},
      {"calls: open, paths: /a, protection: PROT_EXEC, route: deny", "a rule of its own"},
      {"calls: open, route: kill, errno: EIO", "'errno' goes only with"},
      {"calls: ptrace, route: log", "refused under every policy"},
      {"classes: open, except: openat readonly, route: deny", "read-only"},
  };
  for (const auto& each : cases) {
    const std::string error = error_of([&] { from_rules("- {" + each.first + "}"); });
    EXPECT_TRUE(says(error, "p.yaml:3: "));
    EXPECT_TRUE(says(error, each.second));
  }
}

// The table is the one that tandem gave before it had conditions.
TEST(Conditions, LeaveAPolicyWithoutThemAsItWas) {
  const Definition definition = read_policy_text(R"(version: 1
rules:
  - {calls: [read, write, close, socket], route: relaxed}
  - {calls: [write, close], kinds: [socket, pipe], route: deferred}
  - {calls: [read], kinds: [device], route: deny, errno: EIO}
  - {calls: [openat], operations: [create], route: deny}
  - {calls: [execve, ptrace, unshare], route: deny, errno: EACCES}
  - {calls: [unshare, close], kinds: [none], route: lockstep}
temporal: {threshold: 5, share: 0.5, window: {min: 1ms, max: 2ms}, exempt: [{calls: [dup, close]}]}
)",
                                                 "p.yaml");
  EXPECT_TRUE(compile(definition).clauses.empty());
  const std::string shown = show(definition);
  EXPECT_EQ(shown.substr(shown.find("rules:")), R"(rules:
  - calls: [socket]
    route: relaxed
  - calls: [close]
    kinds: [file, device, event, proc]
    route: relaxed
  - calls: [write]
    kinds: [none, file, device, event]
    route: relaxed
  - calls: [read]
    kinds: [none, file, pipe, socket, event]
    route: relaxed
  - calls: [close, write]
    kinds: [pipe, socket]
    route: deferred
  - calls: [openat]
    operations: [create]
    route: deny
    errno: EPERM
  - calls: [read]
    kinds: [device]
    route: deny
    errno: EIO
  - calls: [execve]
    route: deny
    errno: EACCES
temporal:
  threshold: 5
  share: 0.50000
  window: {min: 1ms, max: 2ms}
  exempt:
    - calls: [dup]
      kinds: [none, file, pipe, socket, device, event]
    - calls: [close]
      kinds: [none]
)");
}

TEST(Conditions, AreShownAndExplained) {
  const Definition definition = read_policy_text(R"(version: 1
extends: server
rules:
- {calls: [execve, execveat], route: deny, errno: EACCES}
- {classes: process, paths: ["/b/a, b: #c", '**/ok', "/\e"], route: log}
- {calls: [ptrace, ioctl], route: kill}
- {calls: ioctl, route: log}
- {calls: socket, families: [AF_LOCAL, AF_INET], types: SOCK_RAW, route: kill}
- {calls: [mmap, pkey_mprotect], protection: [PROT_WRITE, PROT_EXEC], route: deny}
)",
                                                 "p.yaml");
  const Policy shown = from_text(show(definition));
  EXPECT_EQ(diff(compile(definition), shown), "no difference\n");
  EXPECT_EQ(action_on(shown, "execve", {"/b/a, b: #c"}), Action::Log);
  EXPECT_EQ(action_on(shown, "ptrace", {}), Action::Kill);
  EXPECT_EQ(action_on(shown, "mmap file", {.protection = PROT_EXEC}), Action::Run);
  EXPECT_EQ(action_on(shown, "socket", {.family = AF_UNIX, .type = SOCK_RAW}), Action::Kill);
  const std::string text = explain(definition, "execve");
  EXPECT_TRUE(says(text, "route: log\n    if:       paths /b/a, b: #c, **/ok, /\\x1b\n"));
  EXPECT_TRUE(says(text, "otherwise: deny (EACCES)\n    rule:     p.yaml:4\n"));
}

}  // namespace
}  // namespace tandem::policies
