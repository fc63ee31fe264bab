#include <fmt/core.h>

#include <algorithm>

#include "ghumvee/front/cli/command.h"
#include "ghumvee/front/cli/warn.h"
#include "policies/rules/reader.h"
#include "policies/rules/sources.h"

namespace tandem::cli {
namespace {

int list_rule_sets(const Given& /*given*/) {
  std::string text;
  for (const std::string_view name : rules::built_in_names()) {
    text += fmt::format("{:<11}{}\n", name, rules::read_rules({std::string(name)}).description);
  }
  return print(text);
}

int check_rules(const Given& given) {
  const rules::RuleSet set = rules::read_rules(given.all("RULES"));
  warn(warnings_about(set));
  return print(fmt::format("{}: ok; rules: {}, of them for observers only: {}; private paths: {}\n",
                           policies::printable(given.text("RULES")), set.rules.size(),
                           std::ranges::count(set.rules, true, &rules::Rule::is_for_observers),
                           set.private_paths.size()));
}

int show_rules(const Given& given) { return print(show(rules::read_rules(given.all("RULES")))); }

}  // namespace

Command rules_command() {
  const Parameter set{"RULES", "", "A built-in set or a file", Parameter::Takes::Required};
  return {.name = "rules",
          .help = "Inspect and check divergence rules",
          .subcommands = {
              {.name = "list", .help = "List the built-in sets", .action = list_rule_sets},
              {.name = "show",
               .help = "Print the rules with all that they use, as a file that loads again",
               .parameters = {set},
               .action = show_rules},
              {.name = "check",
               .help = "Report the first error in the rules, and warn of likely mistakes",
               .parameters = {set},
               .action = check_rules},
          }};
}

}  // namespace tandem::cli
