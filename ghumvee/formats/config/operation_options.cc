#include <array>
#include <charconv>

#include "ghumvee/formats/config/options.h"
#include "ghumvee/platform/base/capabilities.h"

namespace tandem::config {
namespace {

namespace yaml = policies::yaml;
using yaml::Node;

constexpr yaml::Range<yaml::Duration> kRestartTimes{yaml::Duration(1), std::chrono::hours(24)};
constexpr yaml::Range<uint64_t> kRestartLimits{1, 10'000};

const policies::Names kReadyNames{"notified", "listening", "started", "forked"};
const policies::Names kEndsWithNames{"all", "first", "daemon"};
const policies::Names kReloadSignalNames{"HUP", "USR1", "USR2", "none"};
constexpr std::array kReloadSignals{SIGHUP, SIGUSR1, SIGUSR2, 0};

void store_metrics(const Node& value, RunOptions& run) {
  constexpr std::string_view kWanted = "HOST:PORT, such as 127.0.0.1:9464 or [::1]:9464";
  const std::string& text = value.text(kWanted);
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) value.mismatch(kWanted);
  Endpoint endpoint{text.substr(0, colon)};
  if (endpoint.host.starts_with('[') && endpoint.host.ends_with(']')) {
    endpoint.host = endpoint.host.substr(1, endpoint.host.size() - 2);
  } else if (endpoint.host.find(':') != std::string::npos) {
    value.mismatch(kWanted);
  }
  const char* end = text.data() + text.size();
  const bool is_number = std::from_chars(&text[colon + 1], end, endpoint.port).ptr == end;
  if (endpoint.host.empty() || !is_number || endpoint.port == 0) value.mismatch(kWanted);
  run.operation.metrics = endpoint;
}

// Flags add to the config's list, since no flag should hand a capability back.
void store_withheld(const Node& value, RunOptions& run) {
  constexpr std::string_view kWanted = "a capability such as CAP_SYS_PTRACE";
  for (const Node& name : value.one_or_more()) {
    const std::optional<int> capability = capability_named(name.text(kWanted));
    if (!capability) name.mismatch(kWanted);
    run.rights.withheld_capabilities.push_back(*capability);
  }
}

}  // namespace

std::vector<Option> operation_options() {
  using enum Option::Type;
  return {
      {.key = "restart",
       .type = Boolean,
       .help = "After a stop, start a fresh set of replicas (default: on for contain)",
       .store = [](auto& value, auto& run) { run.operation.restart.is_on = yaml::boolean(value); }},
      {.key = "restart_delay",
       .type = Duration,
       .fallback = "100ms",
       .help = "The wait before a restart, doubled for each earlier one in the window",
       .store =
           [](auto& value, auto& run) {
             run.operation.restart.delay = yaml::duration(value, kRestartTimes);
           }},
      {.key = "restart_limit",
       .type = Integer,
       .range = kRestartLimits,
       .help = "The most restarts in the window (default: 5, but clients cannot end contain)",
       .store =
           [](auto& value, auto& run) {
             run.operation.restart.limit = yaml::integer(value, kRestartLimits);
             run.operation.restart.limits_clients = true;
           }},
      {.key = "restart_window",
       .type = Duration,
       .fallback = "1m",
       .help = "How long a restart counts towards the delay and the limit",
       .store =
           [](auto& value, auto& run) {
             run.operation.restart.window = yaml::duration(value, kRestartTimes);
           }},
      {.key = "control",
       .type = Path,
       .value_name = "SOCKET",
       .help = "Take `tandem status` and `tandem ctl` on this socket",
       .store = [](auto& value, auto& run) { run.operation.control_socket = yaml::path(value); }},
      {.key = "metrics",
       .type = Text,
       .value_name = "HOST:PORT",
       .help = "Serve Prometheus metrics and /healthz at this address",
       .store = store_metrics},
      {.key = "syslog",
       .type = Path,
       .value_name = "SOCKET",
       .help = "Also send events to syslog, usually at /dev/log",
       .store = [](auto& value, auto& run) { run.operation.syslog_socket = yaml::path(value); }},
      {.key = "payloads",
       .type = Boolean,
       .fallback = "on",
       .help = "Show the program's data and arguments, which may be secret, in reports",
       .store = [](auto& value,
                   auto& run) { run.operation.shows_payloads = yaml::boolean(value); }},
      {.key = "ready",
       .type = Choice,
       .choices = kReadyNames,
       .fallback = "notified",
       .help = "When the program is ready, for systemd and /healthz",
       .store =
           [](auto& value, auto& run) {
             run.operation.ready = static_cast<Ready>(yaml::choice(value, "value", kReadyNames));
           }},
      {.key = "ends_with",
       .type = Choice,
       .choices = kEndsWithNames,
       .fallback = "all",
       .help = "Exit after all processes, or with the first, or with the daemon that it leaves",
       .store =
           [](auto& value, auto& run) {
             run.operation.ends_with =
                 static_cast<EndsWith>(yaml::choice(value, "value", kEndsWithNames));
           }},
      {.key = "daemon_pid_file",
       .type = Path,
       .help = "Where the program writes the pid of its main process, if it leaves several",
       .store = [](auto& value, auto& run) { run.operation.daemon_pid_file = yaml::path(value); }},
      {.key = "setuid",
       .type = Boolean,
       .fallback = "off",
       .help = "Let setuid programs and file capabilities take effect, which takes root",
       .store = [](auto& value, auto& run) { run.rights.honours_setuid = yaml::boolean(value); }},
      {.key = "withhold",
       .type = List,
       .value_name = "CAPABILITY",
       .help = "A capability of tandem's that the program does not get; repeatable",
       .store = store_withheld},
      {.key = "reload_signal",
       .type = Choice,
       .choices = kReloadSignalNames,
       .fallback = "HUP",
       .help = "What `tandem ctl reload` sends to the program",
       .store =
           [](auto& value, auto& run) {
             run.operation.reload_signal =
                 kReloadSignals.at(yaml::choice(value, "value", kReloadSignalNames));
           }},
  };
}

}  // namespace tandem::config
