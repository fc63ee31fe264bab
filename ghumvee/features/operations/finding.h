// What `tandem doctor` has to say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tandem::operations {

struct Finding {
  // With a warning tandem runs, but protects less or is slower. With a failure it does not run.
  enum class Level : uint8_t { Ok, Warning, Failure };

  std::string check;  // A stable word for scripts.
  Level level;
  std::string text;
  std::string advice{};  // What to do, unless all is well.
};

std::vector<Finding> examine_host();
// A name without a slash is looked up in PATH, as `tandem run` does.
std::vector<Finding> examine_program(const std::string& name);

}  // namespace tandem::operations
