// What `tandem doctor` has to say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ghumvee/formats/config/run_options.h"

namespace tandem::doctor {

struct Finding {
  // With a warning tandem runs, but protects less or is slower. With a failure it does not run.
  enum class Level : uint8_t { Ok, Warning, Failure };

  std::string check;  // A stable word for scripts.
  Level level;
  std::string text;
  std::string advice{};  // What to do, unless all is well.
};

std::vector<Finding> examine_host();
// Runs the probe as these options would run a program, and under the limits of this process.
std::vector<Finding> examine_by_trial(const config::RunOptions& options);
std::vector<Finding> examine_options(const config::RunOptions& options);
// A name without a slash is looked up in PATH, as `tandem run` does.
std::vector<Finding> examine_program(const std::string& name, const config::RunOptions& options);

}  // namespace tandem::doctor
