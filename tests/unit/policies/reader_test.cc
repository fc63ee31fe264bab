#include "tests/unit/policies/support.h"

namespace tandem::policies {
namespace {

using enum broker::Route;

TEST(Reader, NeedsTheRightVersion) {
  EXPECT_EQ(error_of([] { from_text("rules: []"); }),
            "p.yaml:1: the key 'version' is missing; add 'version: 1'");
  EXPECT_TRUE(says(error_of([] { from_text("future: 1\nversion: 2"); }), ":2: version must be 1"));
  EXPECT_TRUE(says(error_of([] { from_text("verison: 1"); }), "did you mean 'version'?"));
}

TEST(Reader, OrdinaryVariationsLoadTheSame) {
  const Policy clean =
      from_text("version: 1\nextends: base\nrules:\n  - calls: [read]\n    route: deny\n");
  for (const char* text : {
           "version: 1\r\nextends: base\r\nrules:\r\n  - calls: [read]\r\n    route: deny\r\n",
           "\xef\xbb\xbfversion: 1\nextends: base\nrules:\n- calls:\n  - read\n  route: deny",
           "# caf\xe9\n---\nrules: # why\n\n  - {route: deny, calls: [read,]}  \nextends: 'base'\n"
           "version: 1\n...\n",
           "%YAML 1.2\n---\nversion:\t1\nextends: !!str base\nrules: [{calls: read, route: "
           "deny}]\n---\n",
           R"({"version": 1, "extends": "base", "rules": [{"calls": ["read"], "route": "deny"}]})",
       }) {
    EXPECT_TRUE(same(from_text(text), clean)) << text;
  }
}

TEST(Extends, FindsFilesFromTheOneThatNamesThem) {
  TempFolder folder;
  folder.write("shared/parent.yaml",
               "version: 1\nextends: guarded\nlead: {records: 9, time: 7ms}\n"
               "rules: [{calls: [connect, bind], route: deny}]");
  const std::string child =
      folder.write("site/child.yaml",
                   "version: 1\nextends: ../shared/parent.yaml\n"
                   "lead: {time: 8ms}\nrules: [{calls: bind, route: confirm}]");
  const Policy policy = load(child);
  EXPECT_EQ(policy.name, child);
  EXPECT_EQ(route_of(policy, "getpid"), Relaxed);
  EXPECT_EQ(route_of(policy, "connect"), Deny);
  EXPECT_EQ(route_of(policy, "bind"), Confirm);
  EXPECT_EQ(policy.lead.records, 9);
  EXPECT_EQ(policy.lead.milliseconds, 8);
}

TEST(Extends, InheritsTheTemporalSectionUnlessItIsDropped) {
  TempFolder folder;
  folder.write("a.yaml",
               "version: 1\ntemporal: {threshold: 5, share: 0.5, window: {min: 1s, max: 2s}, "
               "exempt: [{calls: [write, read]}]}");
  const std::string head = "version: 1\nextends: a.yaml\n";
  const Policy heir = load(folder.write("b.yaml", head + "rules: [{calls: read, route: deny}]"));
  EXPECT_NE(routes_of(heir, "write").temporal, 0);
  EXPECT_EQ(routes_of(heir, "read").temporal, 0);
  EXPECT_TRUE(same(load(folder.write("c.yaml", head + "temporal: none")), load("strict")));
}

TEST(Extends, ReportsACycleEvenThroughALink) {
  TempFolder folder;
  const std::string a = folder.write("a.yaml", "version: 1\nextends: b.yaml");
  const std::string b = folder.write("b.yaml", "version: 1\n\nextends: link.yaml");
  std::filesystem::create_symlink(a, folder.path("link.yaml"));
  EXPECT_EQ(error_of([&] { load(a); }),
            b + ":3: a cycle of 'extends': " + a + " -> " + b + " -> " + folder.path("link.yaml"));
}

TEST(Extends, BoundsTheChain) {
  TempFolder folder;
  for (int i = 0; i < 20; ++i) {
    folder.write(std::to_string(i), "version: 1\nextends: ./" + std::to_string(i + 1));
  }
  EXPECT_TRUE(says(error_of([&] { load(folder.path("0")); }), "15:2: more than 16 files"));
}

TEST(Extends, BlamesTheLineThatNamesWhatIsMissing) {
  EXPECT_EQ(error_of([] { from_text("version: 1\nextends: socket_rw"); }),
            "p.yaml:2: unknown preset 'socket_rw'; did you mean 'socket-rw'?");
  EXPECT_EQ(error_of([] { from_text("version: 1\nextends: /no/such.yaml"); }),
            "p.yaml:2: cannot read '/no/such.yaml': No such file or directory");
  EXPECT_EQ(error_of([] { load("/"); }), "cannot read '/': Is a directory");
}

}  // namespace
}  // namespace tandem::policies
