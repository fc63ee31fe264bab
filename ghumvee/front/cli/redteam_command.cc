#include <sstream>

#include "ghumvee/front/cli/command.h"
#include "ghumvee/front/redteam/redteam.h"

namespace tandem::cli {
namespace {

std::vector<std::string> split_at_commas(const std::vector<std::string>& values) {
  std::vector<std::string> words;
  for (const std::string& value : values) {
    std::istringstream list(value + ",");
    for (std::string word; std::getline(list, word, ',');) words.push_back(word);
  }
  return words;
}

int run_scenarios(const Given& given) {
  redteam::Request request;
  request.scenarios = given.all("SCENARIO");
  if (given.has("--policy")) request.policies = split_at_commas(given.all("--policy"));
  request.disabled_guards = split_at_commas(given.all("--disable-guard"));
  request.protection_keys = given.find("--protection-keys").value_or(request.protection_keys);
  request.on_divergence = given.find("--on-divergence").value_or(request.on_divergence);
  request.threads = given.find("--threads").value_or(request.threads);
  request.time_limit = given.find("--time-limit").value_or(request.time_limit);
  request.json_file = given.text("--json");
  request.junit_file = given.text("--junit");
  request.lists = given.has("--list");
  const redteam::Report report = redteam::run(request);
  print(report.text);
  return report.status;
}

}  // namespace

Command redteam_command() {
  using enum Parameter::Takes;
  return {"redteam",
          "Try faults and escapes against each policy",
          "The exit status is 1 if a result differs from what its scenario expects.",
          {{"SCENARIO", "", "Built-in scenarios or YAML files (default: built-in)", Many},
           {"--policy", "NAME|FILE",
            "Repeatable (default: strict, guarded, socket-rw, server, fast)", Many, 'p'},
           {"--disable-guard", "GUARD",
            "Switch off a defence, to see its scenarios fail; repeatable", Many},
           {"--protection-keys", "on|off", "As for run (default: on)"},
           {"--on-divergence", "stop|vote", "A vote runs three replicas (default: stop)"},
           {"--threads", "serial|parallel", "As for run (default: serial)"},
           {"--time-limit", "DURATION", "For each run (default: 20s)"},
           {"--json", "FILE", "Also write the matrix as JSON"},
           {"--junit", "FILE", "Also write the matrix as JUnit XML"},
           {"--list", "", "Describe the scenarios, and run nothing", Nothing}},
          run_scenarios};
}

}  // namespace tandem::cli
