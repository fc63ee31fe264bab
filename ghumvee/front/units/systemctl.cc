#include "ghumvee/front/units/systemctl.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <optional>
#include <sstream>

#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::units {
namespace {

// Its output, unless it fails.
std::optional<std::string> output_of(const std::vector<std::string>& command) {
  const UniqueFd output(checked(memfd_create("output", MFD_CLOEXEC), "create a file in memory"));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &actions, nullptr,
                                 pointers_to(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error(fmt::format("cannot run {}: {}", command.front(), strerror(error)));
  int status = 0;
  checked(waitpid(child, &status, 0), "wait for " + command.front());
  return status == 0 ? std::optional(read_all(output.get())) : std::nullopt;
}

std::string required_output_of(const std::vector<std::string>& command) {
  if (std::optional<std::string> output = output_of(command)) return *output;
  throw Error(report::printable(fmt::format("`{}` has failed", fmt::join(command, " "))));
}

}  // namespace

Properties properties_of(const std::string& unit) {
  Properties properties;
  std::istringstream lines(required_output_of({"systemctl", "show", "--", unit}));
  for (std::string key, value; std::getline(lines, key, '=') && std::getline(lines, value);)
    properties[key] = value;
  return properties;
}

void reload_units() { required_output_of({"systemctl", "daemon-reload"}); }

// Earlier failures may have used up the unit's starts.
bool restart(const std::string& unit) {
  output_of({"systemctl", "reset-failed", "--", unit});
  return output_of({"systemctl", "restart", "--", unit}).has_value();
}

// Beside --since, the --lines of Debian 12's journalctl would give the first ones. There must be
// room for the lines of another start, which systemd may have begun since the failure.
std::deque<std::string> log_of(const std::string& unit, time_t since) {
  constexpr size_t kMostLines = 100;
  std::istringstream log(output_of({"journalctl", "--quiet", "--output=cat", "--unit=" + unit,
                                    fmt::format("--since=@{}", since)})
                             .value_or(""));
  std::deque<std::string> lines;
  for (std::string line; std::getline(log, line);) {
    lines.push_back(line);
    if (lines.size() > kMostLines) lines.pop_front();
  }
  return lines;
}

}  // namespace tandem::units
