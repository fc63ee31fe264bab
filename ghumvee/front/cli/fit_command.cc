#include "ghumvee/front/cli/run_options.h"
#include "ghumvee/front/fit/fit.h"
#include "policies/bad_input.h"

namespace tandem::cli {
namespace {

constexpr const char* kFitFooter =
    R"(The program follows the options: tandem fit --load 'CMD' [OPTIONS] [--] PROGRAM [ARGS...]
It and the load run many times, with all their effects. An option of run that is given stays as it is.

Exit status:
  0     a config is on standard output
  1     nothing fits, or the program has a heap error
  125   an error of usage, or the program or the load fails without tandem)";

int fit_program(const Given& given) {
  namespace yaml = policies::yaml;
  const auto flag = [&given](const std::string& name, const char* fallback) {
    return yaml::scalar(given.find(name).value_or(fallback), name);
  };
  if (given.text("--load").empty() || given.program.empty())
    throw policies::BadInput({}, "usage: tandem fit --load 'CMD' [OPTIONS] -- PROGRAM...");
  constexpr yaml::Range<yaml::Duration> kTimes{yaml::Duration(1), std::chrono::hours(24)};
  const fit::Answer answer =
      fit::find_config({.run = run_request(given),
                        .load = given.text("--load"),
                        .rounds = static_cast<int>(yaml::integer(flag("--rounds", "3"), {1, 20})),
                        .least_throughput = yaml::fraction(flag("--min-throughput", "0")),
                        .start_time = yaml::duration(flag("--start-time", "5s"), kTimes),
                        .time_limit = yaml::duration(flag("--time-limit", "5m"), kTimes)});
  print(answer.config);
  return answer.status;
}

}  // namespace

Command fit_command() {
  Command fit{
      "fit",
      "Find the strongest config under which a program stands a load",
      kFitFooter,
      {{"--load", "'CMD'", "A shell command that puts the program to work, and fails if it fails"},
       {"--rounds", "N", "How often in a row the config must stand the load (default: 3)"},
       {"--min-throughput", "FRACTION", "Relax the policy to keep this much of native throughput"},
       {"--start-time", "DURATION",
        "Start the load after this long if the program does not listen (default: 5s)"},
       {"--time-limit", "DURATION", "For each run (default: 5m)"}},
      fit_program};
  fit.takes_program = true;
  for (const config::Option& option : config::options()) {
    if (!option.is_for_tests) fit.parameters.push_back(parameter_for(option));
  }
  return fit;
}

}  // namespace tandem::cli
