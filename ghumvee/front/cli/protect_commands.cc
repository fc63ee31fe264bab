#include "ghumvee/front/cli/command.h"
#include "ghumvee/front/units/protect.h"

namespace tandem::cli {
namespace {

Parameter unit_parameter() {
  return {"UNIT", "", "A service of systemd's, such as nginx", Parameter::Takes::Required};
}

int protect_unit(const Given& given) {
  const units::ProtectRequest request{given.text("UNIT"), given.find("--config")};
  return print(given.has("--print") ? units::planned_drop_in(request) : units::protect(request));
}

}  // namespace

Command protect_command() {
  using enum Parameter::Takes;
  return {
      .name = "protect",
      .help = "Put a service under tandem, with the user and the sandbox that its unit gives it",
      .footer = "A service that runs is restarted. If it then fails, the change is taken back.",
      .parameters = {unit_parameter(),
                     {"--config", "FILE",
                      "Its options (default: /etc/tandem/UNIT.yaml, which is made if missing)",
                      Optional, 'c'},
                     {"--print", "", "Print the drop-in, and change nothing", Nothing}},
      .action = protect_unit};
}

Command unprotect_command() {
  return {.name = "unprotect",
          .help = "Take back what `tandem protect` has done to a service",
          .footer = "A service that runs is restarted. Its config in /etc/tandem stays.",
          .parameters = {unit_parameter()},
          .action = [](const Given& given) { return print(units::unprotect(given.text("UNIT"))); }};
}

}  // namespace tandem::cli
