// tandem status and tandem ctl.
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "ghumvee/features/operations/control_client.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/front/cli/command.h"
#include "ghumvee/platform/base/error.h"
#include "policies/reader.h"
#include "policies/show.h"

namespace tandem::cli {
namespace {

namespace yaml = policies::yaml;
using operations::ControlClient;
using ControlJson = nlohmann::ordered_json;
using namespace std::chrono_literals;

const Parameter kControl{"--control", "SOCKET", "The control socket of the run (required)"};

ControlClient client_for(const Given& given) {
  if (!given.has("--control")) throw Error("--control SOCKET is required; see --help");
  return ControlClient(given.text("--control"));
}

int print_outcome(const ControlJson& reply) {
  return print(report::printable(reply.at("done").get<std::string>()) + '\n');
}

int order(const Given& given, const ControlJson& request) {
  return print_outcome(client_for(given).ask(request));
}

int show_status(const Given& given) {
  const bool watches = given.has("--watch");
  const auto interval = yaml::duration(
      yaml::scalar(given.find("--interval").value_or("1s"), "--interval"), {10ms, 24h});
  for (;; std::this_thread::sleep_for(interval)) {
    const ControlJson status = client_for(given).ask({{"command", "status"}});
    if (given.has("--json")) {
      print(status.dump(-1, ' ', /*ensure_ascii=*/true) + '\n');
    } else {
      const bool redraws = watches && isatty(STDOUT_FILENO) == 1;
      print((redraws ? "\x1b[H\x1b[J" : "") + operations::status_text(status) +
            (watches ? "\n" : ""));
    }
    if (!watches) return 0;
  }
}

int evict(const Given& given) {
  const uint64_t number = yaml::integer(yaml::scalar(given.text("NUMBER"), "NUMBER"), {0, 255});
  return order(given,
               {{"command", "evict"}, {given.has("--observer") ? "observer" : "replica", number}});
}

int tighten(const Given& given) {
  const policies::Definition policy = policies::read_policy(given.text("POLICY"));
  compile(policy);  // Only here can an error name the line in the file that the user wrote.
  return order(given, {{"command", "tighten"},
                       {"name", policy.name},
                       {"policy", show(policy)},
                       {"keep_stricter", given.has("--keep-stricter")}});
}

int list_bans(const Given& given) {
  const ControlJson bans =
      client_for(given).ask({{"command", "status"}}).value("bans", ControlJson::array());
  if (given.has("--json")) return print(bans.dump(-1, ' ', /*ensure_ascii=*/true) + '\n');
  return print(bans.empty() ? "no address is banned\n" : operations::bans_text(bans));
}

int unban(const Given& given) {
  return order(given, {{"command", "unban"}, {"address", given.text("ADDRESS")}});
}

int reopen(const Given& given) { return order(given, {{"command", "reopen"}}); }

int reload(const Given& given) { return order(given, {{"command", "reload"}}); }

int stop(const Given& given) {
  std::optional<yaml::Duration> limit;
  if (given.has("--wait"))
    limit = yaml::duration(yaml::scalar(given.text("--wait"), "--wait"), {1ms, 24h});
  ControlClient client = client_for(given);
  print_outcome(client.ask({{"command", "stop"}}));
  if (limit) client.await_exit(*limit);
  return 0;
}

}  // namespace

Command status_command() {
  using enum Parameter::Takes;
  return {.name = "status",
          .help = "Show the replicas, their lag, the calls by route and the last events",
          .parameters = {kControl,
                         {"--json", "", "As one line of JSON", Nothing},
                         {"--watch", "", "Again and again", Nothing},
                         {"--interval", "DURATION", "For --watch (default: 1s)"}},
          .action = show_status};
}

Command ctl_command() {
  using enum Parameter::Takes;
  return {
      .name = "ctl",
      .help = "Act on a running tandem",
      .parameters = {kControl},
      .subcommands = {
          {.name = "evict",
           .help = "Drop a replica; the others go on",
           .parameters = {{"NUMBER", "", "As `tandem status` shows it", Required},
                          {"--observer", "", "Drop the observer of that number instead", Nothing},
                          kControl},
           .action = evict},
          {.name = "tighten",
           .help = "Change to a policy that checks no call less",
           .parameters = {{"POLICY", "", "A preset or a file", Required},
                          {"--keep-stricter", "", "Where it is looser, keep the present route",
                           Nothing},
                          kControl},
           .action = tighten},
          {.name = "bans",
           .help = "List the addresses that are banned",
           .parameters = {{"--json", "", "As one line of JSON", Nothing}, kControl},
           .action = list_bans},
          {.name = "unban",
           .help = "Lift a ban",
           .parameters = {{"ADDRESS", "", "An IP address, or all", Required}, kControl},
           .action = unban},
          {.name = "reopen",
           .help = "Reopen the events file, after it was rotated",
           .parameters = {kControl},
           .action = reopen},
          {.name = "reload",
           .help = "Send the program its reload signal",
           .parameters = {kControl},
           .action = reload},
          {.name = "stop",
           .help = "Send the program SIGTERM, and call off restarts",
           .parameters = {kControl, {"--wait", "DURATION", "Wait this long for tandem to exit"}},
           .action = stop},
      }};
}

}  // namespace tandem::cli
