#include <fstream>

#include "ghumvee/front/cli/manual.h"
#include "ghumvee/platform/base/error.h"
#include "policies/bad_input.h"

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

}  // namespace

std::vector<Command> operation_commands() {
  std::vector<Command> commands = control_commands();
  commands.push_back(doctor_command());
  commands.push_back(generate_command());
  return commands;
}

}  // namespace tandem::cli
