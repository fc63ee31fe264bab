// Unlike builds vote side by side, and rules cover the differences that are expected.
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/harness/names.h"
#include "tests/harness/recordings.h"
#include "tests/harness/servers.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

Tandem beside(const std::string& program) {
  return Tandem{}.replicas(1).option("--variant", program);
}
Tandem beside_follower() { return beside(fixture("stories_follower").front()); }

std::string rule_file(const std::string& name) {
  return source_file("tests/fixtures/variants/" + name + ".rules");
}

void expect_agreement(const Outcome& run) {
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_TRUE(run.events("divergence").empty()) << run;
}

struct Story {
  std::string name;  // Of the rule file.
  std::string calls = name;
  std::string rule{};  // One that it must use.
};

using Stories = testing::TestWithParam<Story>;

TEST_P(Stories, DivergeWithoutTheirRuleAndPassWithIt) {
  const Story& story = GetParam();
  const Command leader = fixture("stories", {story.calls});
  EXPECT_EQ(beside_follower().run(leader).status, kDiverged);
  for (const std::string policy : {"strict", "guarded", "server", "fast"}) {
    const Outcome run =
        beside_follower().policy(policy).option("--rules", rule_file(story.name)).run(leader);
    expect_agreement(run);
    EXPECT_EQ(run.out, Tandem::native().run(leader).out);
    if (story.rule.empty()) continue;
    EXPECT_EQ(run.stats().at("rules").at(story.rule).get<int>(), 1) << run;
    EXPECT_FALSE(run.events("rule").empty()) << run;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Variants, Stories,
    testing::Values(Story{"listing_2_1"}, Story{"listing_2_2"},
                    Story{"listing_4_1", "listing_4_1", "swapped"},
                    Story{"listing_4_2", "listing_4_2", "repeated"},
                    Story{"listing_4_3", "listing_4_3", "repeated-later"},
                    Story{"listing_4_4", "listing_4_2", "replaced"},
                    Story{"listing_4_5_case_2", "listing_4_2", "matched-then-run"},
                    Story{"listing_4_5_case_3", "listing_4_2", "run-then-matched"},
                    Story{"listing_4_5_case_4", "listing_4_2", "matched-twice"},
                    Story{"listing_4_5_case_5", "listing_4_5_case_5", "dropped"},
                    Story{"listing_4_6", "listing_4_6", "reads-first"},
                    Story{"listing_4_7", "listing_4_7", "with-open"},
                    Story{"added_ids", "added_ids", "real-group"},
                    Story{"added_entropy", "added_entropy", "entropy"},
                    Story{"added_fcntl", "added_fcntl", "close-on-exec"}, Story{"leader_log"}),
    CaseName());

Outcome tell(const std::string& calls, const std::string& rules, const Scratch& folder,
             const std::string& policy = "guarded") {
  return beside_follower()
      .in(folder)
      .policy(policy)
      .option("--rules", folder.write("own.rules", "version 1\n" + rules))
      .run(fixture("stories", {calls}));
}

int status_of(const std::string& calls, const std::string& rules) {
  return tell(calls, rules, Scratch()).status;
}

std::string using_file(const std::string& name) { return "use \"" + rule_file(name) + "\"\n"; }

TEST(Variants, WhatNoRuleCoversIsStillCaught) {
  EXPECT_EQ(status_of("listing_4_6_too_high", using_file("listing_4_6")), kDiverged);
  EXPECT_EQ(status_of("listing_4_3", using_file("listing_4_2")), kDiverged);
  EXPECT_EQ(status_of("listing_2_1", using_file("listing_2_2")), kDiverged);
  EXPECT_EQ(status_of("leader_log", using_file("listing_2_1")), kDiverged);
  // The calls are equal here, but a rule that has begun must reach its end.
  EXPECT_EQ(status_of("listing_4_5_case_5", "rule r: leader getpid  follower getuid -> 0"),
            kDiverged);

  const Scratch folder;
  folder.write("a.txt", "kept");
  EXPECT_EQ(tell("added_unlink", "rule r: follower any -> run", folder).status, kDiverged);
  EXPECT_EQ(folder.read("a.txt"), "kept");
}

TEST(Variants, WritesAreCoalescedInBothDirections) {
  for (const std::string policy : {"strict", "server", "fast"}) {
    for (const std::string calls : {"split_writes", "joined_writes"}) {
      const Outcome run = tell(calls, using_file("coalesced"), Scratch(), policy);
      expect_agreement(run);
      EXPECT_EQ(run.out, "hello, world\nok\n");
    }
  }
  EXPECT_EQ(status_of("split_writes", ""), kDiverged);
  const Outcome leak = tell("other_bytes", using_file("coalesced"), Scratch());
  EXPECT_EQ(leak.status, kDiverged);
  EXPECT_EQ(leak.out, "");
}

TEST(Variants, RulesProposedFromTwoRecordingsLetTheBuildsAgree) {
  for (const std::string calls : {"listing_2_1", "listing_4_1", "listing_4_2", "added_ids",
                                  "added_entropy", "added_fcntl", "split_writes", "leader_log"}) {
    const Scratch folder;
    for (const std::string build : {"stories", "stories_follower"}) {
      expect_agreement(Tandem{}.in(folder).option("--record", build).run(fixture(build, {calls})));
    }
    const Outcome proposal = Tandem::native().in(folder).run(
        {built_file("bin/tandem"), "trace", "stories", "--diff", "stories_follower", "--propose"});
    SCOPED_TRACE(proposal);
    folder.write("proposed.rules", proposal.out);
    expect_agreement(tell(calls, "use \"proposed.rules\"", folder));
  }
}

TEST(Variants, RulesCanAskForTheCallingLibrary) {
  EXPECT_EQ(status_of("listing_4_2", "rule r: follower getpid from program -> run"), 0);
  EXPECT_EQ(status_of("listing_4_2", "rule r: follower getpid from \"libm.so*\" -> run"),
            kDiverged);
  EXPECT_EQ(status_of("listing_4_5_case_5", "rule r: leader getpid from \"libc.so*\""), 0);
}

TEST(Variants, PrivateFilesAreWrittenByTheirReplicaAlone) {
  const Scratch folder;
  expect_agreement(tell("listing_2_2", using_file("listing_2_2"), folder));
  EXPECT_EQ(folder.read("1.txt") + folder.read("ignore_me.txt") + folder.read("2.txt"),
            "one\nprivate\ntwo\n");
}

TEST(Variants, AnOverlayTakesTheFilesThatOnlyAFollowerChanges) {
  const Scratch folder;
  folder.write("a.txt", "old\n");
  expect_agreement(tell("appended_log", "overlay \"copies\"", folder));
  EXPECT_EQ(folder.read("a.txt"), "old\n");
  EXPECT_EQ(folder.read("copies/1" + folder / "b.txt"), "old\nhi\n");
  EXPECT_FALSE(folder.has("b.txt"));
}

TEST(Variants, NeedNoRuleForTheirOwnAddressesAndLibraries) {
  for (const std::string layout : {"partitioned", "shuffled", "kernel"}) {
    expect_agreement(beside_follower()
                         .replicas(2)
                         .option("--layout", layout)
                         .run(fixture("stories", {"alike"})));
  }
}

TEST(Variants, ALeakedAddressIsCaughtUnderTheKernelsLayoutToo) {
  const Outcome run = Tandem{}.option("--layout", "kernel").run(fixture("leak_pointer"));
  EXPECT_EQ(run.status, kDiverged);
  EXPECT_EQ(run.out, "");
}

TEST(Variants, SanitizedReplicasRunUnderTheKernelsLayout) {
  const Port port;
  Background server = Tandem{}
                          .option("--layout", "kernel")
                          .start({"env", "ASAN_OPTIONS=detect_leaks=0",
                                  fixture("word_server_asan").front(), port.text()});
  server.await("the server", [&port] { return port.is_listening(); });
  EXPECT_EQ(port.ask("quit\n"), "1 bye\r\n");
  expect_agreement(server.finish());
}

// These hand addresses to the kernel and get them back, or have records of many fragments.
TEST(Variants, RunAwkwardProgramsAsLikeReplicasDo) {
  for (const std::string name :
       {"proc_maps", "signal_accept", "slow_reader", "timers", "dlopen_code"}) {
    SCOPED_TRACE(name);
    expect_agreement(beside(fixture(name).front()).policy("server").run(fixture(name)));
    expect_agreement(Tandem{}.option("--layout", "kernel").run(fixture(name)));
  }
}

void expect_leader_replays(const Tandem& tandem, const Command& command) {
  const Recording recording;
  const Outcome run = Tandem(tandem).option("--record", recording.path()).run(command);
  expect_agreement(run);
  const Outcome again = recording.replay();
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.err, "");
  EXPECT_EQ(again.out, run.out);
}

TEST(Variants, AreRecordedAsTheirLeader) {
  for (const std::string name : {"proc_maps", "signal_faults", "thread_races", "dlopen_code"}) {
    SCOPED_TRACE(name);
    expect_leader_replays(beside(fixture(name).front()), fixture(name));
    expect_leader_replays(Tandem{}.option("--layout", "kernel"), fixture(name));
  }
  expect_leader_replays(beside("bash"), shell("date +%N | cat"));
  const Scratch folder;
  const std::string rules = folder.write(
      "own.rules", "version 1\nprivate leader \"a.txt\"\nprivate follower \"a.txt\"\n");
  expect_leader_replays(Tandem{}.in(folder).option("--rules", rules),
                        shell("[ -e a.txt ] || echo none"));
}

TEST(Variants, HaveTheirOwnArgumentsAndEnvironment) {
  const Scratch folder;
  const auto run_with = [&folder](const std::string& variant) {
    return Tandem{}
        .config(folder.write("c.yaml", "version: 1\nvariant: [" + variant + "]\n"))
        .run({"printenv", "HOME"});
  };
  expect_agreement(run_with("{environment: {OTHER: 1}}"));
  EXPECT_EQ(run_with("{environment: {HOME: elsewhere}}").status, kDiverged);
  EXPECT_EQ(run_with("{arguments: [PATH]}").status, kDiverged);
}

TEST(Variants, MistakesAreNamedBeforeAnythingRuns) {
  const Outcome missing = beside("/no/such/build").run({"echo", "ran"});
  EXPECT_EQ(missing.status, kNotFound);
  EXPECT_THAT(missing.err, HasSubstr("cannot run /no/such/build"));
  EXPECT_EQ(missing.out, "");
  const Outcome bad = tell("alike", "rule r: leader unlink", Scratch());
  EXPECT_EQ(bad.status, kOwnError);
  EXPECT_THAT(bad.err, HasSubstr("own.rules:2: unlink is sensitive"));
}

using Revisions = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(Revisions, SurviveTheCrashOfOneUnderFailover) {
  const auto& [leader, policy] = GetParam();
  const bool leader_crashes = leader == "word_server_buggy";
  const Port port;
  Background server = beside(fixture(leader_crashes ? "word_server" : "word_server_buggy").front())
                          .policy(policy)
                          .option("--on-divergence", "failover")
                          .start(fixture(leader, {port.text()}));
  server.await("the server", [&port] { return port.is_listening(); });
  EXPECT_EQ(port.ask("last two words\n"), "1 words\r\n");
  EXPECT_EQ(port.ask("last one\n"), "2 one\r\n");
  EXPECT_EQ(port.ask("peek still here\n"), "3 still here\r\n");
  EXPECT_EQ(port.ask("quit\n"), "4 bye\r\n");
  const Outcome run = server.finish();
  EXPECT_EQ(run.status, 0) << run;
  ASSERT_EQ(run.events("eviction").size(), 1U) << run;
  EXPECT_EQ(run.events("eviction")[0].at("replica").get<int>(), leader_crashes ? 0 : 1);
  EXPECT_EQ(run.events("failover").size(), leader_crashes ? 1U : 0U) << run;
}

INSTANTIATE_TEST_SUITE_P(Variants, Revisions,
                         testing::Combine(testing::Values("word_server", "word_server_buggy"),
                                          testing::Values("guarded", "server")),
                         CaseName());

TEST(Variants, AnNginxFollowerWritesADebugLogThatItsLeaderDoesNot) {
  Site site;
  const Scratch& folder = site.folder();
  const Command leader = servers::nginx(site);
  std::string config = read_file(leader.back());
  config.insert(config.find("access_log"), "error_log " + folder / "debug.log" + " debug;\n");
  folder.write("debug.conf", config);
  folder.write("debug.rules", read_file(source_file("configs/variants/nginx-debug.rules")));
  folder.write("tandem.yaml",
               "version: 1\nreplicas: 1\nrules: debug.rules\nvariant:\n"
               "  arguments: [-e, stderr, -c, " +
                   folder / "debug.conf" + "]\n");
  Background server = Tandem{}.config(folder / "tandem.yaml").in(folder).start(leader);
  site.await_server(server);
  EXPECT_EQ(site.fetch(), site.page());
  site.load_http();
  server.signal(SIGQUIT);
  expect_agreement(server.finish());
  EXPECT_THAT(folder.read("debug.log"), HasSubstr("http request line: \"GET / HTTP/1.1\""));
}

using TwoCompilers = testing::TestWithParam<std::string>;

// It downloads Debian's source package.
std::string lighttpd_by(const std::string& compiler, const std::string& flags) {
  const std::string folder = built_file("lighttpd");
  const Outcome built = Tandem::native().time_limit(900s).run(
      {source_file("tests/build_lighttpd.sh"), folder, compiler, compiler, flags});
  EXPECT_EQ(built.status, 0) << built;
  return folder + "/" + compiler + "/build/lighttpd";
}

TEST_P(TwoCompilers, BuildsOfLighttpdVoteUnderLoad) {
  Site site;
  Command leader = servers::lighttpd(site);
  leader.front() = lighttpd_by("gcc", "-O2");
  Background server = beside(lighttpd_by("clang-14", "-O1")).policy(GetParam()).start(leader);
  site.await_server(server);
  EXPECT_EQ(site.fetch(), site.page());
  site.load_http();
  server.signal(SIGINT);
  expect_agreement(server.finish());
}

INSTANTIATE_TEST_SUITE_P(Long, TwoCompilers, testing::Values("guarded", "server"), CaseName());

}  // namespace
}  // namespace tandem::test
