#include "ghumvee/front/fit/remedies.h"

#include <fnmatch.h>

#include <algorithm>
#include <regex>

#include "ghumvee/formats/report/text.h"

namespace tandem::fit {
namespace {

// Events have a path in printable form, and a `?` matches each byte that was escaped there.
std::string pattern_for(const std::string& path) {
  static const std::regex kSpecial(R"(\\x[0-9a-f]{2}|\\.|[*?\[])");
  return std::regex_replace(path, kSpecial, "?");
}

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

// A pattern for both, if they differ within one name, as temporary files do from run to run.
std::optional<std::string> widened(const std::string& first, const std::string& second) {
  size_t start = std::ranges::mismatch(first, second).in1 - first.begin();
  const size_t most = std::min(first.size(), second.size()) - start;
  size_t end = 0;
  while (end < most && first[first.size() - 1 - end] == second[second.size() - 1 - end]) ++end;
  for (const std::string& path : {first, second}) {
    if (path.find('/', start) < path.size() - end) return std::nullopt;
  }
  while (start != 0 && is_word_letter(first[start - 1])) --start;
  while (end != 0 && is_word_letter(first[first.size() - end])) --end;
  return first.substr(0, start) + '*' + first.substr(first.size() - end);
}

bool has_warning(const Trial& trial, std::string_view code) {
  return std::ranges::count(trial.warnings, code, &Warning::code) != 0;
}

bool has_mapped(const Trial& trial, const std::string& pattern) {
  const std::string anywhere = '*' + pattern + '*';
  return std::ranges::any_of(trial.warnings, [&](const Warning& warning) {
    return warning.code == "shared-file" && fnmatch(anywhere.c_str(), warning.text.c_str(), 0) == 0;
  });
}

// A name varies if an earlier one, which is allowed, has not come up again.
Remedy allowing(const std::string& path, const std::string& evidence, const Trial& trial,
                const Position& position) {
  const std::string pattern = pattern_for(path);
  for (const Step& step : position.steps()) {
    if (step.key != "shared_files" || step.value == pattern || has_mapped(trial, step.value))
      continue;
    if (const auto both = widened(step.value, pattern)) return {{step.key, *both}, evidence, step};
  }
  return {{"shared_files", pattern}, evidence};
}

}  // namespace

std::vector<Remedy> remedies_for_refusals(const Trial& trial, const Position& position) {
  static const std::regex kRefusal(
      "^a writable shared mapping of (/.*?)( \\(deleted\\))? was refused");
  std::vector<Remedy> remedies;
  for (const Warning& warning : trial.warnings) {
    std::smatch match;
    if (warning.code == "shared-mapping" && std::regex_search(warning.text, match, kRefusal))
      remedies.push_back(allowing(match[1], match[0], trial, position));
  }
  return remedies;
}

std::vector<Remedy> remedies_for(const Trial& failed, const Trial& native,
                                 const Position& position) {
  std::vector<Remedy> remedies = remedies_for_refusals(failed, position);
  const auto add = [&](bool is_called_for, const Step& step) {
    if (is_called_for) remedies.push_back({step, failed.failure});
  };
  add(has_warning(failed, "executable-heap"), {"heap", "same"});
  if (!failed.divergence) {
    // The load may have given up on a program that is too slow.
    add(!failed.own_status, {"policy", "server"});
    return remedies;
  }

  // To mask an address keeps it in, while a weaker layout would let it out.
  const Divergence& divergence = *failed.divergence;
  add(divergence.is_in_bytes && divergence.heap_error.empty(), {"addresses", "mask-logs"});
  add(divergence.is_in_bytes && divergence.heap_error.empty(), {"addresses", "mask"});
  add(true, {"heap", "same"});
  add(true, {"layout", "partitioned"});
  // What serves clients must stay replicated. Without a server, nothing tells what is a helper.
  const auto is_culprit = [&](const std::string& path) {
    return report::printable(path) == divergence.program;
  };
  const bool is_helper = !divergence.program.empty() && !native.servers.empty() &&
                         std::ranges::none_of(native.servers, is_culprit) &&
                         !is_culprit(native.first_program);
  add(is_helper, {"unreplicated", pattern_for(divergence.program)});
  add(true, {"layout", "code"});
  return remedies;
}

}  // namespace tandem::fit
