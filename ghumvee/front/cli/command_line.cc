// The `tandem` command.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "ghumvee/formats/config/command.h"
#include "ghumvee/front/cli/command.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/version.h"
#include "policies/bad_input.h"

namespace tandem::cli {
namespace {

std::vector<std::string> flags_of(const Command& command) {
  std::vector<std::string> flags{"--help", "-h"};
  for (const Parameter& parameter : command.parameters) {
    flags.push_back(parameter.name);
    if (parameter.letter != 0) flags.push_back({'-', parameter.letter});
  }
  return flags;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("tandem {}", kVersion));
    app_.get_formatter()->column_width(34);
    describe(app_, tandem_);
  }

  int execute(std::vector<std::string> words) {
    check_command_names(words);
    for (const Command& command : tandem_.subcommands) {
      if (!command.takes_program || words.front() != command.name) continue;
      words.erase(words.begin());
      given_.program = config::take_command(words, flags_of(command));
      words.insert(words.begin(), command.name);
    }
    std::ranges::reverse(words);  // CLI11 takes the words from the back.
    try {
      app_.parse(words);
    } catch (const CLI::Success& request) {
      std::ostringstream help;
      app_.exit(request, help);
      return print(help.str());
    } catch (const CLI::ParseError& error) {
      throw Error(fmt::format("{}; see --help", policies::printable(error.what())));
    }
    return chosen_->action(given_);
  }

 private:
  void describe(CLI::App& app, const Command& command) {
    app.footer(command.footer);
    for (const Parameter& parameter : command.parameters) describe(app, parameter);
    if (command.action != nullptr) app.callback([this, &command] { chosen_ = &command; });
    if (!command.subcommands.empty()) app.require_subcommand(1);
    for (const Command& inner : command.subcommands)
      describe(*app.add_subcommand(inner.name, inner.help), inner);
  }

  void describe(CLI::App& app, const Parameter& parameter) {
    using enum Parameter::Takes;
    std::string names = parameter.name;
    if (parameter.letter != 0) names += {',', '-', parameter.letter};
    CLI::Option* option = parameter.takes == Nothing ? app.add_flag(names) : app.add_option(names);
    option->description(parameter.help)->type_name(parameter.placeholder);
    option->required(parameter.takes == Required);
    const bool takes_rest = parameter.takes == Many && !parameter.is_flag();
    if (takes_rest) option->expected(0, -1);
    option->take_all()->allow_extra_args(takes_rest);
    option->each([this, &parameter](const std::string& value) {
      given_.values[parameter.name].push_back(value);
    });
  }

  // For a misspelt command or a flag before it, CLI11 only says that a command is required.
  void check_command_names(const std::vector<std::string>& words) const {
    const CLI::App* level = &app_;
    for (auto word = words.begin(); level->get_require_subcommand_min() > 0; ++word) {
      const auto commands = level->get_subcommands({});
      policies::Names names;
      for (const CLI::App* command : commands) names.emplace_back(command->get_name());
      if (word == words.end()) {
        throw Error(fmt::format("expected a command: {}; see --help", policies::one_of(names)));
      }
      if (word->starts_with('-') && level->get_option_no_throw(*word) != nullptr) return;
      const auto name = std::ranges::find(names, *word);
      if (name == names.end()) throw Error(policies::unknown("command", *word, names));
      level = commands[name - names.begin()];
    }
  }

  Command tandem_ = all_commands();
  CLI::App app_{tandem_.help, tandem_.name};
  const Command* chosen_ = nullptr;
  Given given_;
};

int report(const std::exception& error, int status) {
  // If even this fails, the status is all that is left to say.
  static_cast<void>(std::fprintf(stderr, "tandem: %s\n", error.what()));
  return status;
}

}  // namespace

int execute(std::vector<std::string> words) {
  try {
    return CommandLine().execute(std::move(words));
  } catch (const Error& error) {
    return report(error, error.status());
  } catch (const std::exception& error) {
    return report(error, kOwnError);
  }
}

}  // namespace tandem::cli
