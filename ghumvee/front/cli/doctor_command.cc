#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/front/cli/command.h"
#include "ghumvee/front/doctor/finding.h"
#include "ghumvee/front/doctor/probe.h"
#include "policies/bad_input.h"

namespace tandem::cli {
namespace {

using doctor::Finding;

std::string_view level_name(const Finding& finding) {
  constexpr std::array<std::string_view, 3> kNames{"ok", "warning", "failure"};
  return kNames.at(static_cast<size_t>(finding.level));
}

std::string findings_text(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("{:<9}{:<17}{}\n", level_name(finding), finding.check,
                        report::printable(finding.text));
    if (!finding.advice.empty()) text += fmt::format("{:<26}{}\n", "", finding.advice);
  }
  return text;
}

std::string findings_json(const std::vector<Finding>& findings) {
  nlohmann::ordered_json all = {{"schema", 1}};
  for (const Finding& finding : findings) {
    all["findings"].push_back({{"check", finding.check},
                               {"level", level_name(finding)},
                               {"text", finding.text},
                               {"advice", finding.advice}});
  }
  return all.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

// What `tandem run` would be asked. A name that ends like a config is taken for one.
config::Request request_in(const Given& given) {
  config::Request request{.config_file = given.find("--config")};
  const std::optional<std::string> name = given.find("PROGRAM");
  if (name && !request.config_file && (name->ends_with(".yaml") || name->ends_with(".yml"))) {
    request.config_file = name;
  } else if (name) {
    request.command = {*name};
  }
  request.needs_command = false;
  return request;
}

std::vector<Finding> findings_for(const config::Request& request) {
  std::vector<Finding> findings = doctor::examine_host();
  const auto add = [&findings](const std::vector<Finding>& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  try {
    const config::RunOptions options = config::resolve(request);
    add(doctor::examine_by_trial(options));
    if (request.config_file) add(doctor::examine_options(options));
    if (!options.command.empty()) add(doctor::examine_program(options.command.front(), options));
  } catch (const policies::BadInput& error) {
    add({{"config", Finding::Level::Failure, error.what(), "Correct the file."}});
  }
  return findings;
}

int examine(const Given& given) {
  if (const std::optional<std::string> step = given.find("--probe")) return doctor::probe(*step);
  const std::vector<Finding> findings = findings_for(request_in(given));
  print(given.has("--json") ? findings_json(findings) : findings_text(findings));
  return std::ranges::count(findings, Finding::Level::Failure, &Finding::level) == 0 ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .help = "Try tandem here, check a program or a config, and say what to do about each finding",
      .footer = "The exit status is 1 if tandem cannot run here, or cannot run the program.",
      .parameters = {{"PROGRAM", "", "It is only read, and not run"},
                     {"--config", "FILE", "Also say what it makes weaker, and check its program",
                      Parameter::Takes::Optional, 'c'},
                     {"--probe", "STEP", "Be the program of doctor's own trials"},
                     {"--json", "", "As one line of JSON", Parameter::Takes::Nothing}},
      .action = examine};
}

}  // namespace tandem::cli
