#include "ghumvee/front/redteam/redteam.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/front/redteam/matrix.h"
#include "ghumvee/front/trials/child.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"
#include "ghumvee/platform/base/read_file.h"
#include "policies/presets.h"
#include "policies/reader.h"

namespace tandem::redteam {
namespace {

namespace fs = std::filesystem;
namespace yaml = policies::yaml;
using Words = std::vector<std::string>;

constexpr int kUnexpectedResult = 1;

// Opened before the runs, so that a wrong path costs no waiting.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path) : action_("write " + policies::printable(path)) {
    constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    if (!path.empty()) fd_ = UniqueFd(checked(open(path.c_str(), kFlags, 0644), action_));
  }

  void fill(std::string_view text) const {
    while (fd_ && !text.empty())
      text.remove_prefix(checked(write(fd_.get(), text.data(), text.size()), action_));
  }

 private:
  std::string action_;
  UniqueFd fd_;
};

void append(std::vector<Scenario>& scenarios, const std::vector<Scenario>& more) {
  scenarios.insert(scenarios.end(), more.begin(), more.end());
}

std::vector<Scenario> built_in_scenarios(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".yaml") files.insert(entry.path());
  }
  if (files.empty())
    throw Error("the built-in scenarios are missing from " + policies::in_quotes(folder.string()));
  std::vector<Scenario> scenarios;
  for (const fs::path& file : files) append(scenarios, read_scenarios(file, folder));
  return scenarios;
}

Scenario named(const std::string& name, const std::vector<Scenario>& scenarios) {
  const auto found = std::ranges::find(scenarios, name, &Scenario::name);
  if (found != scenarios.end()) return *found;
  policies::Names names;
  for (const Scenario& scenario : scenarios) names.emplace_back(scenario.name);
  throw Error(policies::unknown("scenario", name, names));
}

// Each of `references` is a built-in scenario, or a file if it has a dot or a slash. None means all
// the built-in ones.
std::vector<Scenario> find_scenarios(const std::vector<std::string>& references) {
  const fs::path folder = install_prefix() / "libexec/tandem/redteam";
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

bool host_has_keys() {
  const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  return key >= 0 && pkey_free(key) == 0;
}

// The options of `tandem run` for one column of the matrix.
Words options_for(const std::string& policy, const Request& request, bool has_keys) {
  policies::read_policy(policy);  // A mistake in it is reported once, and before any run.
  const bool is_preset = policies::find_preset(policy) != nullptr;
  Words options{"--policy", is_preset ? policy : fs::absolute(policy).string(), "--protection-keys",
                has_keys ? "on" : "off"};
  if (yaml::choice(yaml::scalar(request.on_divergence, "--on-divergence"), "value",
                   {"stop", "vote"}) == 1)
    options.insert(options.end(), {"--replicas", "3"});
  options.insert(options.end(), {"--on-divergence", request.on_divergence});
  yaml::choice(yaml::scalar(request.threads, "--threads"), "value", {"serial", "parallel"});
  options.insert(options.end(), {"--threads", request.threads});
  for (const std::string& guard : request.disabled_guards) {
    yaml::choice(yaml::scalar(guard, "--disable-guard"), "guard", config::guard_names());
    options.insert(options.end(), {"--disable-guard", guard});
  }
  return options;
}

Matrix fill_matrix(const std::vector<Scenario>& scenarios, const Request& request) {
  const bool wants_keys = yaml::boolean(yaml::scalar(request.protection_keys, "--protection-keys"));
  const yaml::Duration time_limit = yaml::duration(yaml::scalar(request.time_limit, "--time-limit"),
                                                   {yaml::Duration(1), std::chrono::hours(1)});
  Matrix matrix{request.policies, wants_keys && host_has_keys(), {}};
  std::map<std::string, Words> options;
  for (const std::string& policy : matrix.policies)
    options[policy] = options_for(policy, request, matrix.has_keys);

  trials::Child::prepare_parent();
  for (const Scenario& scenario : scenarios) {
    Row& row = matrix.rows.emplace_back(Row{&scenario, {}});
    const Result control = try_natively(scenario, time_limit);
    const bool is_real = control.grade == Grade::Missed;
    for (const std::string& policy : matrix.policies) {
      row.cells.push_back(
          {policy, is_real ? try_under_tandem(scenario, options[policy], time_limit) : control,
           scenario.expected(policy, matrix.has_keys)});
    }
  }
  return matrix;
}

std::string listing(const std::vector<Scenario>& scenarios) {
  std::string text;
  for (const Scenario& scenario : scenarios) {
    text += fmt::format("{:28} {}{}\n", scenario.name, policies::printable(scenario.description),
                        scenario.guard.empty() ? "" : " (guard: " + scenario.guard + ")");
  }
  return text;
}

}  // namespace

Report run(const Request& request) {
  const std::vector<Scenario> scenarios = find_scenarios(request.scenarios);
  if (request.lists) return {listing(scenarios)};
  const OutputFile json(request.json_file);
  const OutputFile junit(request.junit_file);
  try {
    const Matrix matrix = fill_matrix(scenarios, request);
    json.fill(as_json(matrix));
    junit.fill(as_junit(matrix));
    return {as_text(matrix), matrix.unexpected() == 0 ? 0 : kUnexpectedResult};
  } catch (const trials::Interrupted& interrupted) {
    return {"", kKilledBySignal + interrupted.signal};
  }
}

}  // namespace tandem::redteam
