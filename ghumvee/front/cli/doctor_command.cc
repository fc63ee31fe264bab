#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ghumvee/features/operations/finding.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/front/cli/command.h"

namespace tandem::cli {
namespace {

using operations::Finding;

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

int examine(const Given& given) {
  std::vector<Finding> findings = operations::examine_host();
  if (const std::optional<std::string> program = given.find("PROGRAM"))
    std::ranges::move(operations::examine_program(*program), std::back_inserter(findings));
  print(given.has("--json") ? findings_json(findings) : findings_text(findings));
  return std::ranges::count(findings, Finding::Level::Failure, &Finding::level) == 0 ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .help = "Check this host, and a program, and say what to do about each finding",
          .footer = "The exit status is 1 if tandem cannot run here, or cannot run the program.",
          .parameters = {{"PROGRAM", "", "It is only read, and not run"},
                         {"--json", "", "As one line of JSON", Parameter::Takes::Nothing}},
          .action = examine};
}

}  // namespace tandem::cli
