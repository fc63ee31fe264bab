#include "ghumvee/cli/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/policy_tools.h"
#include "ghumvee/config/command.h"
#include "ghumvee/config/options.h"
#include "ghumvee/config/resolve.h"
#include "ghumvee/config/schema.h"
#include "ghumvee/monitor/run.h"
#include "ghumvee/redteam/redteam.h"
#include "policies/schema.h"

namespace tandem::cli {
namespace {

constexpr const char* kVersion = "tandem 0.1.0";
constexpr const char* kRunFooter =
    R"(The program follows the options: tandem run [OPTIONS] [--] PROGRAM [ARGS...]

Exit status:
  the program's own, or 128 + signal   all replicas agreed
  121                                  stopped on a divergence
  125                                  an error of usage, policy, config or host
  126, 127                             the program cannot be executed, or is not found)";

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    throw_errno("write to standard output");
  }
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", kVersion);
    app_.require_subcommand(1);
    app_.get_formatter()->column_width(34);
    app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    add_run();
    add_policy();
    add_redteam();
    add_schema();
  }

  int execute(std::vector<std::string> words) {
    check_command_names(words);
    if (!words.empty() && words.front() == "run") {
      words.erase(words.begin());
      request_.command = config::take_command(words);
      words.insert(words.begin(), "run");
    }
    std::ranges::reverse(words);  // As CLI11 wants them.
    try {
      app_.parse(words);
    } catch (const CLI::Success& request) {
      std::ostringstream help;
      app_.exit(request, help);
      print(help.str());
    } catch (const CLI::ParseError& error) {
      throw Error(fmt::format("{}; see --help", policies::printable(error.what())));
    }
    return status_;
  }

 private:
  void add_run() {
    CLI::App* run = app_.add_subcommand("run", "Run a program as replicas that must agree");
    run->footer(kRunFooter);
    run->add_option("-c,--config", request_.config_file,
                    "YAML that holds any of these options and the command; flags win")
        ->type_name("FILE");
    for (const config::Option& option : config::options()) {
      std::string names = option.flag();
      if (option.letter != 0) names += {',', '-', option.letter};
      std::string help(option.help);
      if (!option.fallback.empty()) help += fmt::format(" (default: {})", option.fallback);
      const auto store = [this, &option](const std::string& value) {
        request_.flags[std::string(option.key)] = value;
      };
      run->add_option_function<std::string>(names, store, help)->type_name(option.placeholder());
    }
    run->callback([this] { status_ = monitor::run(config::resolve(request_)); });
  }

  void add_policy() {
    CLI::App* tools = app_.add_subcommand("policy", "Inspect, check and learn policies");
    tools->require_subcommand(1);
    tools->add_subcommand("list", "List the presets")->callback([] { print(list_presets()); });
    const auto add_tool = [&](const char* name, const char* help) {
      CLI::App* tool = tools->add_subcommand(name, help);
      tool->add_option("POLICY", policy_, "A preset or a file")->required()->type_name("");
      return tool;
    };
    add_tool("show", "Print the resolved policy, as YAML that loads again")->callback([this] {
      print(show_policy(policy_));
    });
    add_tool("check", "Report the first error in a policy, if it has one")->callback([this] {
      print(check_policy(policy_));
    });

    CLI::App* explain = add_tool("explain", "Tell a call's route, its rule and its risk");
    explain->add_option("CALL", call_, "A system call")->required()->type_name("");
    explain->add_option("OPERATION", operation_, "Only this operation of it")->type_name("");
    explain->callback([this] { print(explain_call(policy_, call_, operation_)); });

    CLI::App* learn = tools->add_subcommand("learn", "Propose a policy from the events of a run");
    learn->add_option("EVENTS", learn_.events_file, "What --events wrote")
        ->required()
        ->type_name("");
    learn->add_option("--extends", learn_.extends, "The policy to build on (default: the run's)")
        ->type_name("NAME|FILE");
    learn
        ->add_option("--hot", learn_.hot_share,
                     "The share of lockstep calls that makes a call hot (default: 0.5%)")
        ->type_name("SHARE");
    learn->callback([this] { print(learn_policy(learn_)); });
  }

  void add_redteam() {
    CLI::App* command =
        app_.add_subcommand("redteam", "Try faults and escapes against each policy");
    command->footer("The exit status is 1 if a result differs from what its scenario expects.");
    const auto add = [command](const char* names, auto& value, const char* type, const char* help) {
      return command->add_option(names, value, help)->type_name(type);
    };
    add("SCENARIO", redteam_.scenarios, "", "Built-in scenarios or YAML files (default: built-in)")
        ->take_all();
    for (CLI::Option* repeatable :
         {add("-p,--policy", redteam_.policies, "NAME|FILE",
              "Repeatable (default: strict, guarded, socket-rw, server, fast)"),
          add("--disable-guard", redteam_.disabled_guards, "GUARD",
              "Switch off a defence, to see its scenarios fail; repeatable")}) {
      repeatable->take_all()->allow_extra_args(false)->delimiter(',');
    }
    add("--protection-keys", redteam_.protection_keys, "on|off", "As for run (default: on)");
    add("--time-limit", redteam_.time_limit, "DURATION", "For each run (default: 20s)");
    add("--json", redteam_.json_file, "FILE", "Also write the matrix as JSON");
    add("--junit", redteam_.junit_file, "FILE", "Also write the matrix as JUnit XML");
    command->add_flag("--list", redteam_.lists, "Describe the scenarios, and run nothing");
    command->callback([this] {
      const redteam::Report report = redteam::run(redteam_);
      print(report.text);
      status_ = report.status;
    });
  }

  void add_schema() {
    CLI::App* schema = app_.add_subcommand("schema", "Print a JSON Schema for editors");
    schema->require_subcommand(1);
    schema->add_subcommand("policy", "That of policies")->callback([] {
      print(policies::policy_schema());
    });
    schema->add_subcommand("config", "That of configs")->callback([] {
      print(config::config_schema());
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

  CLI::App app_{"Runs diversified replicas of a program as one, and stops them when they differ.",
                "tandem"};
  config::Request request_;
  std::string policy_;
  std::string call_;
  std::string operation_;
  LearnRequest learn_;
  redteam::Request redteam_;
  int status_ = 0;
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
