#include "ghumvee/front/redteam/catalogue.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::redteam {
namespace {

using std::filesystem::path;

void append(std::vector<Scenario>& scenarios, const std::vector<Scenario>& more) {
  scenarios.insert(scenarios.end(), more.begin(), more.end());
}

std::vector<Scenario> built_in_scenarios(const path& folder) {
  std::set<path> files;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".yaml") files.insert(entry.path());
  }
  if (files.empty())
    throw Error("the built-in scenarios are missing from " + policies::in_quotes(folder.string()));
  std::vector<Scenario> scenarios;
  for (const path& file : files) append(scenarios, read_scenarios(file, folder));
  return scenarios;
}

Scenario named(const std::string& name, const std::vector<Scenario>& scenarios) {
  const auto found = std::ranges::find(scenarios, name, &Scenario::name);
  if (found != scenarios.end()) return *found;
  policies::Names names;
  for (const Scenario& scenario : scenarios) names.emplace_back(scenario.name);
  throw Error(policies::unknown("scenario", name, names));
}

}  // namespace

std::vector<Scenario> find_scenarios(const std::vector<std::string>& references) {
  const path folder =
      path(read_link("/proc/self/exe")).parent_path().parent_path() / "libexec/tandem/redteam";
  if (references.empty()) return built_in_scenarios(folder);
  std::vector<Scenario> built_in;
  std::vector<Scenario> scenarios;
  for (const std::string& reference : references) {
    if (reference.find_first_of("./") != std::string::npos) {
      append(scenarios, read_scenarios(reference, folder));
      continue;
    }
    if (built_in.empty()) built_in = built_in_scenarios(folder);
    scenarios.push_back(named(reference, built_in));
  }
  return scenarios;
}

}  // namespace tandem::redteam
