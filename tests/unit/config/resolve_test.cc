#include "ghumvee/formats/config/resolve.h"

#include <sys/syscall.h>

#include "ghumvee/formats/config/command.h"
#include "ghumvee/formats/config/options.h"
#include "tests/unit/policies/support.h"

namespace tandem::config {
namespace {

using namespace std::chrono_literals;
using policies::error_of;
using policies::says;
using Words = std::vector<std::string>;

class Config : public testing::Test {
 protected:
  Request request(const std::string& text) { return {.config_file = folder.write("c.yaml", text)}; }
  std::string complaint(const std::string& text) {
    return error_of([&] { resolve(request("version: 1\n" + text)); });
  }

  policies::TempFolder folder;
};

TEST_F(Config, TheDefaultsAreThoseOfRunOptions) {
  const RunOptions run = resolve({.command = {"true"}});
  const RunOptions plain;
  EXPECT_EQ(run.replicas, plain.replicas);
  EXPECT_EQ(run.recovery.mode, plain.recovery.mode);
  EXPECT_EQ(run.rendezvous_timeout, plain.rendezvous_timeout);
  EXPECT_EQ(run.stall_timeout, plain.stall_timeout);
  EXPECT_EQ(run.protection_keys, plain.protection_keys);
  EXPECT_EQ(run.policy.name, "guarded");
  EXPECT_EQ(run.detours.size(), default_detours().size());
  EXPECT_EQ(run.events_file + run.stats_file + run.pid_file, "");
}

TEST_F(Config, HoldsEveryOptionWithPathsRelativeToIt) {
  folder.write("mine.yaml", "version: 1\nlead: {records: 77}");
  const RunOptions run = resolve(request(R"(
version: 1
command: [bin/server, -p, 010, "", ./www]
replicas: 3
policy: mine.yaml
on_divergence: audit
layout: shuffled
fixed_code: refuse
threads: serial
events: log/events.jsonl
stats: /var/stats.json
pid_file: server.pid
rendezvous_timeout: 500ms
stall_timeout: 2m
protection_keys: false
detours:
  - {symbol: draw, replacement: random-bytes, buffer_arg: 2, length_arg: 3, returns: 0,
     length_type: size_t}
)"));
  EXPECT_EQ(run.command, (Words{folder.path("bin/server"), "-p", "010", "", "./www"}));
  EXPECT_EQ(run.replicas, 3);
  EXPECT_EQ(run.policy.lead.records, 77);
  EXPECT_EQ(run.recovery.mode, OnDivergence::Audit);
  EXPECT_EQ(run.events_file, folder.path("log/events.jsonl"));
  EXPECT_EQ(run.stats_file, "/var/stats.json");
  EXPECT_EQ(run.pid_file, folder.path("server.pid"));
  EXPECT_EQ(run.rendezvous_timeout, 500ms);
  EXPECT_EQ(run.stall_timeout, 2min);
  EXPECT_FALSE(run.protection_keys);
  EXPECT_EQ(run.layout, Layout::Shuffled);
  EXPECT_TRUE(run.refuses_fixed_code);
  ASSERT_EQ(run.detours.size(), default_detours().size() + 1);
  const image::Detour& added = run.detours.back();
  EXPECT_EQ(std::tie(added.symbol, added.buffer_arg, added.length_arg, added.returns),
            std::make_tuple("draw", 2, 3, 0));
  EXPECT_TRUE(added.length_is_size_t);
}

TEST_F(Config, FlagsWin) {
  Request both = request("version: 1\ncommand: [a]\nreplicas: 3\nevents: e\npolicy: fast");
  EXPECT_EQ(resolve(both).command, Words{"a"});
  both.flags = {{"replicas", {"1"}}, {"events", {"mine"}}};
  both.command = {"./b"};
  const RunOptions run = resolve(both);
  EXPECT_EQ(run.command, Words{"./b"});
  EXPECT_EQ(run.replicas, 1);
  EXPECT_EQ(run.events_file, "mine");
  EXPECT_EQ(run.policy.name, "fast");
}

TEST_F(Config, AFlagReplacesAWholeList) {
  Request both = request("version: 1\ncommand: [a]\nobserver: [b, c]");
  EXPECT_EQ(resolve(both).recording.observers.size(), 2U);
  both.flags = {{"observer", {"d"}}};
  EXPECT_EQ(resolve(both).recording.observers.size(), 1U);
}

TEST_F(Config, MistakesNameLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"pid-file: x", "c.yaml:2: unknown key 'pid-file'; did you mean 'pid_file'?"},
      {"replicas: 2\nreplicas: 3", "c.yaml:3: duplicate key 'replicas'"},
      {"replicas: [2]", "c.yaml:2: replicas must be a whole number from 1 to 8, not a list"},
      {"stall_timeout: 10", "c.yaml:2: stall_timeout must be a duration"},
      {"layout: random", "c.yaml:2: unknown value 'random'; expected partitioned"},
      {"disable_guard: token", "unknown key 'disable_guard'"},
      {"on_divergence: vote", "a vote needs 3 replicas or more, not 2"},
      {"policy: gaurded", "c.yaml:2: unknown preset 'gaurded'; did you mean 'guarded'?"},
      {"events:", "c.yaml:2: events must be a path, not an empty value"},
      {"command: nginx -t", "c.yaml:2: command must be a list"},
      {"command: []", "not an empty list"},
      {"command:\n- echo\n- a: b", "c.yaml:4: expected text (quote it"},
      {"replicas: 2", "no program to run"},
      {"detours: [{symbol: f}]", "the key 'replacement' is missing"},
      {"detours: [{symbol: f, replacement: random-bytes, buffer_arg: 1}]", "the same argument"},
      {"detours: [{symbol: f, replacement: temp-name, returns: 1}]", "goes only with"},
      {"detours: [&d {symbol: f, replacement: temp-name}, *d]", "'f' has a detour already"},
      {"detours: [{code: 48 89 5, replacement: narrow-move}]", "bytes such as"},
      {"detours: [{code: '48 89 ?? 31', replacement: narrow-move}]", "at least 8 bytes"},
      {"detours: [{symbol: f, code: x, replacement: narrow-move}]", "not both"},
      {"detours: [{symbol: f, replacement: random-input, argument: 1}]", "goes only with"},
  };
  for (const auto& [text, message] : cases) EXPECT_TRUE(says(complaint(text), message)) << text;
}

TEST(Flags, ABadValueNamesItsFlag) {
  for (const Option& option : options()) {
    const Request request{.flags = {{std::string(option.key), {""}}}, .command = {"true"}};
    EXPECT_TRUE(error_of([&] { resolve(request); }).starts_with(option.flag() + ":")) << option.key;
  }
}

TEST(Flags, AnInjectionNamesAReplicaAndACallThatExist) {
  const auto inject = [](const std::string& text) {
    return resolve({.flags = {{"inject", {text}}}, .command = {"true"}}).injection;
  };
  const auto [fault, replica, number, count] = inject("extra-call:1:write:7");
  EXPECT_EQ(std::tie(fault, replica, number, count),
            std::make_tuple(broker::Fault::ExtraCall, 1, SYS_write, 7));
  EXPECT_EQ(inject("hang:0:read").count, 1);
  EXPECT_TRUE(says(error_of([&] { inject("flip:2:write"); }), "from 0 to 1"));
  EXPECT_TRUE(says(error_of([&] { inject("flip:1:wrte"); }), "did you mean 'write'?"));
  EXPECT_TRUE(says(error_of([&] { inject("flip:1"); }), "FAULT:REPLICA:CALL"));
}

TEST(Flags, DisabledGuardsAddUp) {
  const RunOptions run =
      resolve({.flags = {{"disable_guard", {"token", "pids,procfs"}}}, .command = {"true"}});
  EXPECT_FALSE(run.has(Guard::Token) || run.has(Guard::Pids) || run.has(Guard::Procfs));
  EXPECT_TRUE(run.has(Guard::KeyGadgets));
}

TEST(Flags, EndWhereTheProgramBegins) {
  const auto split = [](Words words) {
    Words command = take_command(words, {"--help", "-h", "--config", "-c", "--replicas", "-n",
                                         "--policy", "-p", "--events", "--stats", "--pid-file"});
    return std::vector{words, command};
  };
  using Parts = std::vector<Words>;
  EXPECT_EQ(split({"ls", "-n", "--help"}), (Parts{{}, {"ls", "-n", "--help"}}));
  EXPECT_EQ(split({"-n", "3", "-pfast", "--events=e", "ls", "--"}),
            (Parts{{"-n", "3", "-pfast", "--events=e"}, {"ls", "--"}}));
  EXPECT_EQ(split({"--stats", "ls", "--", "-odd", "--"}),
            (Parts{{"--stats", "ls"}, {"-odd", "--"}}));
  EXPECT_EQ(split({"-c", "file"}), (Parts{{"-c", "file"}, {}}));
  EXPECT_EQ(error_of([&] {
              split({"--pid_file=x", "ls"});
            }),
            "unknown option '--pid_file'; did you mean '--pid-file'?");
  EXPECT_EQ(error_of([&] { split({"--events", "--", "ls"}); }), "--events: a value is missing");
}

}  // namespace
}  // namespace tandem::config
