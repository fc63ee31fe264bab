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
  bool needs_command = true;
};

// Flags win over the config, which must be valid all the same. Throws policies::BadInput.
RunOptions resolve(const Request& request);

// Some options need ghumvee to see certain calls, whatever the policy says. This makes those routes
// stricter.
void raise_needed_routes(const RunOptions& run, policies::Policy& policy);
bool keeps_closes_in_lockstep(const policies::Policy& policy);

inline constexpr std::string_view kConflictWords = "cannot be combined with";
// Throws BadInput with those words between the two modes, and the reason.
void check_modes(const RunOptions& run);

// The same as a table in Markdown, which docs/configuration.md must hold.
std::string conflicts_table();

}  // namespace tandem::config
