// Runs `tandem redteam`, and checks that it leaves no folder behind.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/harness/tandem.h"

namespace tandem::test {

class Redteam : public testing::Test {
 protected:
  Outcome redteam(const Command& arguments) {
    Command command{"env", "TMPDIR=" + temporary.path(), built_file("bin/tandem"), "redteam"};
    command.insert(command.end(), {"--json", "matrix.json", "--junit", "matrix.xml"});
    command.insert(command.end(), arguments.begin(), arguments.end());
    Outcome run = Tandem::native().in(folder).time_limit(300s).run(command);
    EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
    return run;
  }

  // Runs a scenario of the user's own, which has these keys besides a name.
  Outcome own_scenario(const std::string& keys, const std::string& time_limit = "20s") {
    folder.write("own.yaml", "version: 1\nscenarios:\n  - {name: own, " + keys + "}\n");
    return redteam({"-p", "guarded", "--time-limit", time_limit, "own.yaml"});
  }

  // The scenarios that had this result under the first policy.
  [[nodiscard]] std::set<std::string> all_that_were(const std::string& result) const {
    std::set<std::string> names;
    const nlohmann::json matrix = nlohmann::json::parse(folder.read("matrix.json"));
    for (const auto& scenario : matrix.at("scenarios")) {
      if (scenario.at("results").at(0).at("result") == result)
        names.insert(scenario.at("name").get<std::string>());
    }
    return names;
  }

  // The first scenario's, under the first policy.
  [[nodiscard]] nlohmann::json first_result() const {
    return nlohmann::json::parse(folder.read("matrix.json"))["scenarios"][0]["results"][0];
  }

  Scratch folder;
  Scratch temporary;
};

}  // namespace tandem::test
