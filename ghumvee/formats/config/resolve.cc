#include "ghumvee/formats/config/resolve.h"

#include "ghumvee/formats/config/options.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using yaml::Node;

Node read_config(const std::string& path) {
  Node config = yaml::parse_file(path);
  policies::Names keys{"version", "command"};
  for (const Option& option : options()) {
    if (!option.is_for_tests) keys.push_back(option.key);
  }
  yaml::expect_document(config, keys);
  return config;
}

std::vector<std::string> read_command(const Node& node) {
  constexpr std::string_view kWanted = "a list such as [nginx, -c, /etc/nginx/nginx.conf]";
  std::vector<std::string> command;
  for (const Node& word : node.list(kWanted)) {
    command.push_back(word.text("text (quote it if YAML reads it as something else)"));
  }
  if (command.empty()) node.mismatch(kWanted);
  // Without a slash, the program is looked up in PATH.
  if (command[0].find('/') != std::string::npos) command[0] = yaml::path(node.children[0]);
  return command;
}

Node flag_value(const Option& option, const std::vector<std::string>& texts) {
  if (option.type == Option::Type::Yaml) return yaml::parse(texts.back(), option.flag());
  Node value = yaml::scalar(texts.back(), option.flag());
  if (option.type != Option::Type::List) return value;
  value.type = Node::Type::List;
  for (const std::string& text : texts) value.children.push_back(yaml::scalar(text, option.flag()));
  return value;
}

}  // namespace

RunOptions resolve(const Request& request) {
  const Node config = request.config_file ? read_config(*request.config_file) : Node();
  RunOptions run;
  for (const Option& option : options()) {
    const Node* configured = config.find(option.key);
    if (configured != nullptr) option.apply(*configured, run);
    if (const auto flag = request.flags.find(option.key); flag != request.flags.end()) {
      option.apply(flag_value(option, flag->second), run);
    } else if (configured == nullptr && !option.fallback.empty()) {
      option.apply(flag_value(option, {std::string(option.fallback)}), run);
    }
  }
  check_modes(run);
  raise_needed_routes(run, run.policy);
  run.shows_every_close = keeps_closes_in_lockstep(run.policy);
  if (const Node* command = config.find("command")) run.command = read_command(*command);
  if (!request.command.empty()) run.command = request.command;
  if (run.command.empty() && request.needs_command) {
    if (request.config_file) config.fail("no program to run: add 'command', or name one after --");
    throw policies::BadInput({}, "no program to run; usage: tandem run [OPTIONS] -- PROGRAM...");
  }
  return run;
}

}  // namespace tandem::config
