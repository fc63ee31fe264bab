// The commands of the command line. Parsing, help and the manual derive from them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tandem::cli {

struct Parameter {
  enum class Takes : uint8_t { Optional, Required, Many, Nothing };

  [[nodiscard]] bool is_flag() const { return name.starts_with('-'); }

  std::string name;  // "--policy", or "FILE" for one that goes by its position.
  std::string placeholder;
  std::string help;
  Takes takes = Takes::Optional;
  char letter = 0;  // Of the short flag, if there is one.
};

// What the user gave, by the parameter's name.
struct Given {
  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const {
    return has(name) ? values.at(name) : std::vector<std::string>{};
  }
  [[nodiscard]] std::optional<std::string> find(const std::string& name) const {
    return has(name) ? std::optional(values.at(name).back()) : std::nullopt;
  }
  [[nodiscard]] std::string text(const std::string& name) const { return find(name).value_or(""); }

  std::map<std::string, std::vector<std::string>> values;
  std::vector<std::string> program;  // What follows the options of `run`.
};

// It has either subcommands or an action, which returns the exit status.
struct Command {
  std::string name;
  std::string help;
  std::string footer{};
  std::vector<Parameter> parameters{};
  int (*action)(const Given& given) = nullptr;
  std::vector<Command> subcommands{};
  bool takes_program = false;
};

// The `tandem` command itself.
Command all_commands();

Command run_command();
Command fit_command();
Command replay_command();
Command trace_command();
Command policy_command();
Command rules_command();
Command redteam_command();
Command status_command();
Command ctl_command();
Command doctor_command();
Command protect_command();
Command unprotect_command();

// Writes to standard output. It returns 0, so that an action can end with `return print(text)`.
int print(const std::string& text);

// In roff, by name: "tandem", and "tandem-run" and the like for each command.
std::map<std::string, std::string> man_pages(const Command& tandem);

std::string bash_completion(const Command& tandem);

// Takes the words after the command's own name. Reports any failure, and returns the exit status.
int execute(std::vector<std::string> words);

}  // namespace tandem::cli
