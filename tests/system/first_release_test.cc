// What users have stored with tandem 0.1.0 still opens. Its recordings are in recording_test.cc.
#include <gmock/gmock.h>

#include "tests/harness/operator.h"

namespace tandem::test {
namespace {

using testing::HasSubstr;

std::string released_file(const std::string& path) {
  return source_file("tests/fixtures/release-0.1.0/" + path);
}

Command released_files(const std::string& folder) {
  Command files;
  for (const auto& entry : std::filesystem::directory_iterator(released_file(folder)))
    files.push_back(entry.path());
  EXPECT_GE(files.size(), 7);
  return files;
}

void expect_runs_with(const std::string& option, const std::string& file) {
  const Outcome run = Tandem{}.option(option, file).run({"echo", "opened"});
  EXPECT_EQ(run.status, 0) << file << run;
  EXPECT_EQ(run.out, "opened\n") << file;
}

TEST(FirstRelease, ItsConfigsRun) {
  for (const std::string& file : released_files("configs")) expect_runs_with("-c", file);
}

TEST(FirstRelease, ItsPoliciesRunAndKeepTheirRoutes) {
  for (const std::string& file : released_files("policies")) expect_runs_with("--policy", file);
  const auto route_of = [](const std::string& policy, const std::string& call) {
    return run_tandem({"policy", "explain", released_file("policies/" + policy), call}).out;
  };
  EXPECT_THAT(route_of("learned.yaml", "read"), HasSubstr("relaxed"));
  EXPECT_THAT(route_of("learned.yaml", "write"), HasSubstr("deferred"));
  EXPECT_THAT(route_of("shown-server.yaml", "writev"), HasSubstr("deferred"));
}

TEST(FirstRelease, ItsRulesLoad) {
  for (const std::string& file : released_files("rules")) {
    const Outcome check = run_tandem({"rules", "check", file});
    EXPECT_EQ(check.status, 0) << check;
  }
}

TEST(FirstRelease, ItsScenariosEndAsTheyExpect) {
  Command command{"redteam", "--policy", "guarded"};
  std::ranges::copy(released_files("scenarios"), std::back_inserter(command));
  const Outcome run = Tandem::native().time_limit(600s).run(tandem_command(command));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, HasSubstr("scenarios: 80,"));
}

}  // namespace
}  // namespace tandem::test
