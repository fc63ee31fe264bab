// Conditions on paths hold for the file, however a program spells it.
#include <fcntl.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/harness/recordings.h"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOpens = "calls: [open, openat, openat2, creat]";
constexpr const char* kWrites = "calls: [open, openat], operations: [write, create]";
constexpr const char* kExecs = "calls: [execve, execveat]";

// The folders secret/ and public/, which hold the same.
class TwoFolders {
 public:
  TwoFolders() {
    for (const std::string name : {"secret", "public"}) {
      fs::create_directories(folder / (name + "/inner"));
      folder.write(name + "/file", name);
      fs::copy_file("/usr/bin/true", folder / (name + "/true"));
    }
    // A pattern must do what it means even if it is spelled through a link.
    fs::create_symlink(folder.path(), settings / "link");
  }

  [[nodiscard]] std::string policy(const std::string& calls, bool lists_allowed) const {
    const std::string denial = "- {" + calls + ", route: deny, errno: EKEYREJECTED";
    const std::string rules = lists_allowed ? denial + "}\n- {" + calls +
                                                  ", route: lockstep, paths: [/lib/**, /etc/*, " +
                                                  settings / "link/public/**]}\n"
                                            : denial + ", paths: " + settings / "link/secret/**}\n";
    return settings.write("policy.yaml", "version: 1\nextends: server\nrules:\n" + rules);
  }

  Scratch folder;
  Scratch settings;
};

void expect_passed(const Outcome& run) {
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_EQ(run.out, "ok\n") << run;
}

using PathStories = testing::TestWithParam<std::string>;

TEST_P(PathStories, PassNativelyAndHoldInBothFormsOfRule) {
  const std::string& story = GetParam();
  if (story == "jailed" && geteuid() != 0) GTEST_SKIP() << "only root has jails";
  const TwoFolders untouched;
  expect_passed(Tandem::native().in(untouched.folder).run(fixture("ruled_paths", {story})));
  const char* calls = story == "programs" ? kExecs : story == "reopening" ? kWrites : kOpens;
  for (const bool lists_allowed : {false, true}) {
    const TwoFolders site;
    const Outcome run = Tandem{}
                            .policy(site.policy(calls, lists_allowed))
                            .option("--on-divergence", lists_allowed ? "vote" : "stop")
                            .replicas(lists_allowed ? 3 : 2)
                            .in(site.folder)
                            .run(fixture("ruled_paths", {story, "ruled"}));
    expect_passed(run);
    EXPECT_GT(run.stats()["calls"]["deny"], 0);
    ASSERT_FALSE(run.events("denied").empty()) << run;
    EXPECT_THAT(run.events("denied")[0]["path"], testing::StartsWith(site.folder / "secret/"));
  }
}

INSTANTIATE_TEST_SUITE_P(Policy, PathStories,
                         testing::Values("spellings", "changes", "names", "reopening", "programs",
                                         "jailed", "traces"),
                         [](const auto& each) { return each.param; });

TEST(PolicyPaths, HoldWhileAnOutsiderSwapsLinks) {
  const TwoFolders site;
  const Scratch& folder = site.folder;
  fs::create_directory(folder / "public/swapped");
  folder.write("public/swapped/file", "public");
  folder.write("public/swapped-file", "public");
  fs::copy_file("/usr/bin/true", folder / "public/swapped/program");
  fs::copy_file("/usr/bin/false", folder / "secret/program");
  fs::create_symlink("../secret", folder / "public/spare");
  fs::create_symlink("../secret/file", folder / "public/spare-file");
  const std::jthread outsider([&folder](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const std::string ending : {"", "-file"}) {
        renameat2(AT_FDCWD, (folder / ("public/swapped" + ending)).c_str(), AT_FDCWD,
                  (folder / ("public/spare" + ending)).c_str(), RENAME_EXCHANGE);
      }
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  });
  const std::string policy = site.policy("calls: [open, openat, execve]", false);
  const Outcome run = Tandem{}.policy(policy).in(folder).run(fixture("ruled_paths", {"races"}));
  expect_passed(run);
}

TEST(PolicyPaths, OutliveTheirLeader) {
  const TwoFolders site;
  Background run = Tandem{}
                       .policy(site.policy(kOpens, false))
                       .option("--on-divergence", "failover")
                       .replicas(5)
                       .in(site.folder)
                       .start(fixture("ruled_paths", {"churn"}));
  run.await_output("churning");
  const std::vector<pid_t> replicas = run.replicas();
  for (size_t killed = 0; killed + 2 < replicas.size(); ++killed) {
    run.await("a denial", [&] { return !run.so_far().events("denied").empty(); });
    kill(replicas.at(killed), SIGKILL);
    run.await("the failover", [&] { return run.so_far().events("failover").size() > killed; });
  }
  site.folder.write("enough", "");
  const Outcome outcome = run.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(PolicyPaths, KeepAFolderAboveAFileInPlace) {
  const TwoFolders site;
  const std::string policy = site.settings.write(
      "policy.yaml", std::string("{version: 1, rules: [{") + kOpens + ", route: deny, paths: [" +
                         site.folder / "secret/inner/key" + ", '**/*.pem']}]}");
  site.folder.write("public/inner/a.pem", "");
  const Outcome run = Tandem{}
                          .policy(policy)
                          .in(site.folder)
                          .run(shell("set +e; mv secret x; mv secret/inner x; mv "
                                     "public/inner/a.pem x; mv public/inner moved"));
  EXPECT_EQ(count_of("Operation not permitted", run.err), 3) << run;
  EXPECT_FALSE(site.folder.has("x"));
  EXPECT_TRUE(site.folder.has("moved/a.pem"));
}

TEST(PolicyPaths, KnowTheShellTheCallersProcfsAndItsStreams) {
  const Scratch folder;
  const std::string policy = folder.write("policy.yaml", R"(
version: 1
rules:
- {calls: execve, paths: /bin/sh, route: deny}
- {calls: openat, paths: /proc/self/environ, route: deny}
- {calls: openat, operations: [write, create], route: deny}
- {calls: openat, paths: /dev/stdout, route: lockstep}
)");
  const Outcome run = Tandem{}.policy(policy).run(
      shell("set +e; dash -c 'echo ran'; cat /proc/thread-self/environ; echo x >file; echo fine "
            ">>/dev/fd/1"));
  EXPECT_EQ(run.out, "fine\n") << run;
  EXPECT_EQ(count_of("Operation not permitted", run.err), 3) << run;
}

TEST(PolicyPaths, AreRecordedAndReplayed) {
  for (const std::string story : {"spellings", "names", "programs"}) {
    const TwoFolders site;
    const Recording recording;
    expect_passed(recording.recorder()
                      .policy(site.policy(story == "programs" ? kExecs : kOpens, false))
                      .in(site.folder)
                      .run(fixture("ruled_paths", {story, "ruled"})));
    expect_passed(recording.replay());
  }
}

TEST(PolicyPaths, HoldForWhatAVariantOpensByItself) {
  const TwoFolders site;
  const std::string rules =
      site.settings.write("own.rules", "version 1 private leader \"" + site.folder.path() +
                                           "\" private follower \"" + site.folder.path() + "\"");
  const Outcome run = Tandem{}
                          .policy(site.policy(kOpens, false))
                          .option("--rules", rules)
                          .in(site.folder)
                          .run(shell("head -c6 secret/file || head -c6 public/file"));
  EXPECT_EQ(run.out, "public") << run;
  EXPECT_THAT(run.err, testing::HasSubstr("Key was rejected")) << run;
}

// A condition that holds for no file must change nothing, though every call takes the long way.
using WithIdleCondition = testing::TestWithParam<std::string>;

TEST_P(WithIdleCondition, BehavesAsNatively) {
  const Scratch folder;
  const std::string policy =
      folder.write("policy.yaml",
                   "{version: 1, extends: guarded, rules: [{classes: [open, filesystem, process], "
                   "paths: /nowhere/**, route: kill}]}");
  const Outcome native = Tandem::native().run(fixture(GetParam()));
  const Outcome run = Tandem{}.policy(policy).run(fixture(GetParam()));
  EXPECT_EQ(run.status, native.status) << run;
  EXPECT_EQ(run.out, native.out) << run;
}

INSTANTIATE_TEST_SUITE_P(Policy, WithIdleCondition,
                         testing::Values("files", "bad_pointers", "close_all", "drop_root",
                                         "exec_descriptor", "exec_errors", "exec_from_thread",
                                         "exec_script", "number_after_close", "output_before_fifo",
                                         "own_landlock", "proc_self", "signal_storm", "spawn"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace tandem::test
