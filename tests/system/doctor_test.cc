// tandem doctor.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/harness/operator.h"

namespace tandem::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

// The level of one check. Whatever is not well must come with advice.
std::string level_of(const std::string& check, const std::string& program, Command prefix = {}) {
  for (const std::string& word : tandem_command({"doctor", "--json", program}))
    prefix.push_back(word);
  const auto run = Tandem::native().run(prefix);
  const auto report = nlohmann::json::parse(run.out);
  EXPECT_EQ(run.status, count_of("\"failure\"", run.out) == 0 ? 0 : 1) << run;
  for (const auto& finding : report.at("findings")) {
    EXPECT_EQ(finding.at("level") == "ok", finding.at("advice").get<std::string>().empty());
    if (finding.at("check") == check) return finding.at("level");
  }
  return "not checked";
}

TEST(Doctor, PassesTheHostThatRunsTheTests) {
  const auto run = run_tandem({"doctor"});
  EXPECT_EQ(run.status, 0) << run;
  for (const std::string check : {"kernel", "seccomp", "ptrace", "trial", "change-user"})
    EXPECT_THAT(run.out, ContainsRegex("ok +" + check));
  const bool has_keys = count_of("no-protection-keys", Tandem{}.run({"true"}).event_lines) == 0;
  EXPECT_EQ(level_of("protection-keys", "true"), has_keys ? "ok" : "warning");
}

TEST(Doctor, SeesWhatLimitsTandem) {
  EXPECT_EQ(level_of("cores", "true", {"taskset", "-c", std::to_string(sched_getcpu())}),
            "warning");
  EXPECT_EQ(level_of("memory", "true", {"prlimit", "--as=500000000"}), "warning");
  EXPECT_EQ(level_of("ptrace", "true", tandem_command({"run", "--"})), "failure");
  EXPECT_EQ(level_of("trial", "true", fixture("deny_write_execute")), "ok");
  EXPECT_EQ(level_of("trial", "true", {"prlimit", "--nofile=7"}), "failure");
}

TEST(Doctor, JudgesConfigs) {
  const Scratch folder;
  const auto config = [&folder](const std::string& keys) {
    return folder.write("c.yaml", "version: 1\n" + keys);
  };
  EXPECT_EQ(level_of("protection", source_file("configs/nginx.yaml")), "ok");
  EXPECT_EQ(level_of("pie", source_file("configs/nginx.yaml")), "ok");
  for (const char* weaker : {"replicas: 1", "on_divergence: audit", "policy: fast", "layout: code",
                             "addresses: mask", "unreplicated: [gcc]", "shared_files: [db]",
                             "threads: parallel", "setuid: on", "logs: [a]"}) {
    EXPECT_EQ(level_of("protection", config(weaker)), "warning") << weaker;
  }
  EXPECT_EQ(level_of("config", config("replica: 2")), "failure");
  EXPECT_EQ(level_of("config", folder / "missing.yaml"), "failure");
  EXPECT_EQ(level_of("pie", config("command: [busybox]\nfixed_code: refuse")), "failure");
  EXPECT_EQ(level_of("outputs", config("events: no/folder")), "warning");
  EXPECT_EQ(level_of("outputs", config("events: c.yaml/events")), "failure");
  EXPECT_EQ(level_of("outputs", config("events: .")), "failure");
  EXPECT_EQ(level_of("outputs", config("events: events")), "ok");
  EXPECT_FALSE(folder.has("events"));
}

TEST(Doctor, NamesTheCallsThatWillBeRefused) {
  EXPECT_EQ(level_of("calls", "true"), "ok");
  EXPECT_THAT(run_tandem({"doctor", "nsenter"}).out, ContainsRegex("refused:.* setns"));
  const Scratch folder;
  folder.write("policy.yaml",
               "version: 1\nextends: guarded\nrules: [{calls: [chroot], route: deny}]");
  const std::string config = folder.write("c.yaml", "version: 1\npolicy: policy.yaml");
  EXPECT_THAT(run_tandem({"doctor", "-c", config, "/usr/sbin/chroot"}).out,
              ContainsRegex("refused:.* chroot"));
  EXPECT_EQ(level_of("policy", config), "warning");
  EXPECT_EQ(level_of("policy", source_file("configs/nginx.yaml")), "ok");
}

TEST(Doctor, JudgesPrograms) {
  EXPECT_EQ(level_of("pie", "nginx"), "ok");
  EXPECT_EQ(level_of("static", "nginx"), "ok");
  EXPECT_EQ(level_of("setuid", "nginx"), "ok");
  EXPECT_EQ(level_of("pie", "busybox"), "warning");
  EXPECT_EQ(level_of("static", "busybox"), "warning");
  EXPECT_EQ(level_of("pie", fixture("static_pie_program").front()), "ok");

  using std::filesystem::perms;
  const Scratch folder;
  const std::string copy = folder.copy("/bin/true");
  std::filesystem::permissions(copy, perms::owner_all | perms::set_uid);
  EXPECT_EQ(level_of("setuid", copy), "warning");
  const std::string script = folder.write("script", "#!/usr/bin/env -S busybox sh\n");
  std::filesystem::permissions(script, perms::owner_all);
  EXPECT_EQ(level_of("pie", script), "warning");
}

TEST(Doctor, FailsWhatCannotRun) {
  const Scratch folder;
  const auto executable = [&](const std::string& name, const std::string& content) {
    std::filesystem::permissions(folder.write(name, content), std::filesystem::perms::owner_all);
    return folder / name;
  };
  for (const std::string& program :
       {std::string("no-such-program"), folder.path(), folder.write("plain", ""),
        executable("cut", read_file("/bin/true").substr(0, 40)),
        executable("loop", "#!" + folder / "loop")}) {
    EXPECT_EQ(level_of("program", program), "failure") << program;
  }
  EXPECT_THAT(run_tandem({"doctor", "\x1b[2J"}).out, HasSubstr("\\x1b[2J is not found"));
}

}  // namespace
}  // namespace tandem::test
