#include "ghumvee/front/cli/command.h"
#include "ghumvee/front/cli/policy_tools.h"

namespace tandem::cli {

Command policy_command() {
  using enum Parameter::Takes;
  const Parameter policy{"POLICY", "", "A preset or a file", Required};
  return {
      .name = "policy",
      .help = "Inspect, check and learn policies",
      .subcommands = {
          {.name = "list",
           .help = "List the presets",
           .action = [](const Given&) { return print(list_presets()); }},
          {.name = "show",
           .help = "Print the resolved policy, as YAML that loads again",
           .parameters = {policy},
           .action = [](const Given& given) { return print(show_policy(given.text("POLICY"))); }},
          {.name = "check",
           .help = "Report the first error in a policy, if it has one",
           .parameters = {policy},
           .action = [](const Given& given) { return print(check_policy(given.text("POLICY"))); }},
          {.name = "explain",
           .help = "Tell a call's route, its rule and its risk",
           .parameters = {policy,
                          {"CALL", "", "A system call", Required},
                          {"OPERATION", "", "Only this operation of it"}},
           .action =
               [](const Given& given) {
                 return print(explain_call(given.text("POLICY"), given.text("CALL"),
                                           given.text("OPERATION")));
               }},
          {.name = "learn",
           .help = "Propose a policy from the events of a run",
           .parameters = {{"EVENTS", "", "What --events wrote", Required},
                          {"--extends", "NAME|FILE", "The policy to build on (default: the run's)"},
                          {"--hot", "SHARE",
                           "The share of lockstep calls that makes a call hot (default: 0.5%)"}},
           .action =
               [](const Given& given) {
                 return print(learn_policy(
                     {given.text("EVENTS"), given.find("--extends"), given.find("--hot")}));
               }},
      }};
}

}  // namespace tandem::cli
