#include "ghumvee/front/cli/command.h"

#include <cstdio>
#include <fstream>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/base/error.h"
#include "policies/bad_input.h"
#include "policies/schema.h"

namespace tandem::cli {
namespace {

int write_man_pages(const Given& given) {
  for (const auto& [name, text] : man_pages(all_commands())) {
    const std::string path = given.text("FOLDER") + '/' + name + ".1";
    if (!(std::ofstream(path) << text << std::flush))
      throw_errno("write " + policies::printable(path));
  }
  return 0;
}

Command generate_command() {
  return {.name = "generate",
          .help = "Make the man pages or the completion that a package installs",
          .subcommands = {
              {.name = "man",
               .help = "Write a man page for each command",
               .parameters = {{"FOLDER", "", "It must exist", Parameter::Takes::Required}},
               .action = write_man_pages},
              {.name = "completion",
               .help = "Print the completion for bash",
               .action = [](const Given&) { return print(bash_completion(all_commands())); }},
          }};
}

Command schema_command() {
  return {.name = "schema",
          .help = "Print a JSON Schema for editors",
          .subcommands = {
              {.name = "policy",
               .help = "That of policies",
               .action = [](const Given&) { return print(policies::policy_schema()); }},
              {.name = "config",
               .help = "That of configs",
               .action = [](const Given&) { return print(config::config_schema()); }},
          }};
}

}  // namespace

Command all_commands() {
  return {.name = "tandem",
          .help = "Runs diversified replicas of a program as one, and stops them when they differ.",
          .subcommands = {run_command(), protect_command(), unprotect_command(), fit_command(),
                          replay_command(), trace_command(), policy_command(), rules_command(),
                          redteam_command(), status_command(), ctl_command(), doctor_command(),
                          generate_command(), schema_command()}};
}

int print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) == EOF) {
    throw_errno("write to standard output");
  }
  return 0;
}

}  // namespace tandem::cli
