#include "ghumvee/front/fit/config_text.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <regex>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/error.h"
#include "policies/presets.h"

namespace tandem::fit {
namespace {

using config::Option;
using Words = std::vector<std::string>;

// A string of JSON is one of YAML too.
std::string in_quotes(const std::string& text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    throw Error(report::printable(text) + " is not UTF-8, so no config can hold it");
  }
}

std::string scalar(const std::string& text) {
  static const std::regex kPlain("(?!null$)[a-z0-9][a-z0-9-]*");
  return std::regex_match(text, kPlain) ? text : in_quotes(text);
}

std::string list(Words words) {
  std::ranges::transform(words, words.begin(), in_quotes);
  return fmt::format("[{}]", fmt::join(words, ", "));
}

// In a config, a relative path would start at the config's folder.
std::string anchored(const Option& option, const std::string& value) {
  const bool may_be_file = option.placeholder().find("FILE") != std::string::npos ||
                           option.placeholder().find("PATH") != std::string::npos;
  const bool is_path =
      option.type == Option::Type::Path ||
      (may_be_file && policies::find_preset(value) == nullptr && std::filesystem::exists(value));
  return is_path ? std::filesystem::absolute(value).string() : value;
}

std::string value_text(const Option& option, Words values) {
  for (std::string& value : values) value = anchored(option, value);
  if (option.type == Option::Type::Yaml)
    return boost::replace_all_copy('\n' + values.back(), "\n", "\n  ");
  return ' ' + (option.type == Option::Type::List ? list(values) : scalar(values.back()));
}

std::string comment_for(const Option& option, const Request& request, const Evidence& evidence) {
  std::string text;
  if (request.run.flags.contains(option.key)) text = "# As given to tandem fit.\n";
  const auto knob = std::ranges::find(knobs(), option.key, &Knob::key);
  if (knob == knobs().end()) return text;
  for (const auto& [step, reason] : evidence) {
    if (step.key != option.key) continue;
    text += fmt::format("# Down to {}, since without that {}.\n#   The cost: {}\n", step.value,
                        reason, step.cost());
  }
  return text.empty() ? fmt::format("# {}\n", knob->rungs.front().meaning) : text;
}

}  // namespace

config::Request options_at(const Request& request, const Position& position) {
  config::Request options = request.run;
  for (const Knob& knob : knobs()) {
    const Words values = position.values_of(knob);
    if (values.empty() || (!knob.is_list && options.flags.contains(knob.key))) continue;
    Words& flags = options.flags[std::string(knob.key)];
    flags.insert(flags.end(), values.begin(), values.end());
  }
  return options;
}

std::string config_text(const config::Request& options, const Request& request,
                        const Evidence& evidence, const Words& remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += "# " + remark + '\n';
  text += fmt::format("version: 1\ncommand: {}\n", list(options.command));
  for (const Option& option : config::options()) {
    const auto given = options.flags.find(option.key);
    if (given == options.flags.end()) continue;
    text += fmt::format("{}{}:{}\n", comment_for(option, request, evidence), option.key,
                        value_text(option, given->second));
  }
  return text;
}

}  // namespace tandem::fit
