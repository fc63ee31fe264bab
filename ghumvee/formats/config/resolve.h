// From flags, a config file and the defaults to RunOptions.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ghumvee/formats/config/run_options.h"

namespace tandem::config {

// What the command line says.
struct Request {
  std::optional<std::string> config_file{};
  // By the option's key, with one value for each time that the flag is given.
  std::map<std::string, std::vector<std::string>, std::less<>> flags{};
  std::vector<std::string> command{};
};

// Flags win over the config, which must be valid all the same. Throws policies::BadInput.
RunOptions resolve(const Request& request);

}  // namespace tandem::config
