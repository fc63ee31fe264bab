#include <fmt/core.h>

#include "ghumvee/front/cli/run_options.h"
#include "ghumvee/front/monitor/run.h"

namespace tandem::cli {
namespace {

constexpr const char* kRunFooter =
    R"(The program follows the options: tandem run [OPTIONS] [--] PROGRAM [ARGS...]

Exit status:
  the program's own, or 128 + signal   all replicas agreed
  121                                  stopped on a divergence
  125                                  an error of usage, policy, config or host
  126, 127                             the program cannot be executed, or is not found)";

int run_program(const Given& given) { return monitor::run(config::resolve(run_request(given))); }

}  // namespace

config::Request run_request(const Given& given) {
  config::Request request{.config_file = given.find("--config"), .command = given.program};
  for (const config::Option& option : config::options()) {
    if (given.has(option.flag())) request.flags[std::string(option.key)] = given.all(option.flag());
  }
  return request;
}

Parameter parameter_for(const config::Option& option) {
  using enum Parameter::Takes;
  return {option.flag(), option.placeholder(), std::string(option.help),
          option.type == config::Option::Type::List ? Many : Optional, option.letter};
}

Command run_command() {
  using enum Parameter::Takes;
  Command run{"run",
              "Run a program as replicas that must agree",
              kRunFooter,
              {{"--config", "FILE",
                "YAML that holds any of these options and the command; flags win", Optional, 'c'}},
              run_program};
  run.takes_program = true;
  for (const config::Option& option : config::options()) {
    Parameter& parameter = run.parameters.emplace_back(parameter_for(option));
    if (!option.fallback.empty()) parameter.help += fmt::format(" (default: {})", option.fallback);
  }
  return run;
}

}  // namespace tandem::cli
