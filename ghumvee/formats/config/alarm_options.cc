// What tandem does about a divergence, beside dealing with the replicas.
#include <nlohmann/json.hpp>

#include "ghumvee/formats/config/command.h"
#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using namespace std::chrono_literals;
using yaml::Node;

constexpr yaml::Range<yaml::Duration> kBanTimes{1ms, 24h * 365};
constexpr yaml::Range<yaml::Duration> kHookTimes{1ms, 1h};

void store_exceptions(const Node& value, RunOptions& run) {
  constexpr std::string_view kWanted = "an IP address or a network, such as 192.0.2.0/24 or ::1";
  run.operation.ban.exceptions.clear();
  for (const Node& entry : value.one_or_more()) {
    const std::optional<IpNetwork> network = IpNetwork::parse(entry.text(kWanted));
    if (!network) entry.mismatch(kWanted);
    run.operation.ban.exceptions.push_back(*network);
  }
}

// A typo must not wait for the first alarm to show.
void store_hook(const Node& value, RunOptions& run) {
  std::vector<std::string>& command = run.operation.hook.command;
  command.clear();
  try {
    if (value.type != Node::Type::List) command = words_of_command(value.text("a command"));
  } catch (const Error& error) {
    value.fail(error.what());
  }
  for (const Node& word : value.children) command.push_back(word.text("text"));
  if (command.empty()) value.mismatch("a command");
  if (command.front().find('/') != std::string::npos) {
    Node program = value.children.empty() ? value : value.children.front();
    program.scalar = command.front();
    command.front() = yaml::path(program);
  }
  const std::optional<std::string> file = find_program(command.front());
  if (!file || !is_executable_file(*file))
    value.fail("there is no program " + policies::in_quotes(command.front()) + " that can be run");
}

policies::schema::Json command_schema() {
  return {{"type", {"string", "array"}}, {"items", {{"type", {"string", "number"}}}}};
}

}  // namespace

std::vector<Option> alarm_options() {
  using enum Option::Type;
  return {
      {.key = "ban",
       .type = Duration,
       .help = "Close new connections from the client that has caused a divergence, for this long",
       .store = [](auto& value,
                   auto& run) { run.operation.ban.duration = yaml::duration(value, kBanTimes); }},
      {.key = "ban_except",
       .type = List,
       .value_name = "NETWORK",
       .help = "Never ban these addresses, such as those of proxies; repeatable",
       .store = store_exceptions},
      {.key = "hook",
       .type = Text,
       .value_name = "'CMD'",
       .schema = command_schema,
       .help = "Run this for each divergence, with the event as its input; no shell reads it",
       .store = store_hook},
      {.key = "hook_timeout",
       .type = Duration,
       .fallback = "10s",
       .help = "Kill the hook after this long",
       .store = [](auto& value,
                   auto& run) { run.operation.hook.timeout = yaml::duration(value, kHookTimes); }},
  };
}

}  // namespace tandem::config
