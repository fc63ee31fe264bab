#include "ghumvee/front/cli/command.h"

#include <cstdio>

#include "ghumvee/formats/config/schema.h"
#include "ghumvee/platform/base/error.h"
#include "policies/schema.h"

namespace tandem::cli {
namespace {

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
  Command tandem{
      .name = "tandem",
      .help = "Runs diversified replicas of a program as one, and stops them when they differ."};
  Command run = run_command();
  run.takes_program = true;
  for (const std::vector<Command>& topic : {{run},
                                            recording_commands(),
                                            {policy_command()},
                                            rule_commands(),
                                            {redteam_command()},
                                            operation_commands(),
                                            {schema_command()}}) {
    tandem.subcommands.insert(tandem.subcommands.end(), topic.begin(), topic.end());
  }
  return tandem;
}

int print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) == EOF) {
    throw_errno("write to standard output");
  }
  return 0;
}

}  // namespace tandem::cli
