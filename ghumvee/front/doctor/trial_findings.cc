#include <fmt/core.h>

#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/front/doctor/attempt.h"
#include "ghumvee/front/doctor/finding.h"
#include "ghumvee/front/doctor/probe.h"
#include "ghumvee/front/monitor/run.h"
#include "ghumvee/platform/base/capabilities.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::doctor {
namespace {

using enum Finding::Level;

// A service may be running with these options, so the trial takes only those that ask something of
// the host, and none that names a file or a port.
config::RunOptions trial_options(const config::RunOptions& wanted, const std::string& step) {
  config::RunOptions trial = config::resolve({.command = probe_command(step)});
  trial.replicas = wanted.replicas;
  trial.layout = wanted.layout;
  trial.window_tebibytes = wanted.window_tebibytes;
  trial.protection_keys = wanted.protection_keys;
  trial.heap = wanted.heap;
  trial.rights = wanted.rights;
  return trial;
}

// Why the trial has failed, if it has.
std::optional<std::string> run_trial(const config::RunOptions& options, const std::string& step) {
  const Attempt attempt = try_in_child([&] {
    unsetenv("NOTIFY_SOCKET");  // In a service's sandbox, a trial must not speak for the service.
    return monitor::run(trial_options(options, step));
  });
  if (attempt.status == 0) return std::nullopt;
  if (!attempt.errors.empty()) return attempt.errors.substr(0, attempt.errors.find('\n'));
  const int status = exit_status_for(attempt.status);
  if (status == kKilledBySignal + SIGSYS) return "a sandbox has killed it for one of its calls";
  return status > kKilledBySignal
             ? "it was killed by " + report::signal_name(status - kKilledBySignal)
             : fmt::format("it has ended with status {}", status);
}

Finding examine_change_of_user(const config::RunOptions& options) {
  if (!has_capability(CAP_SETUID)) return {"change-user", Ok, "no program can do that here"};
  if (!run_trial(options, kChangeUserStep))
    return {"change-user", Ok, "tandem follows a program that drops root"};
  return {"change-user", Failure, "tandem cannot follow a program that drops root",
          advice_on_following_users()};
}

}  // namespace

std::vector<Finding> examine_by_trial(const config::RunOptions& options) {
  if (const std::optional<std::string> failure = run_trial(options, kServeStep)) {
    return {{"trial", Failure, "a small program does not run: " + *failure,
             "Mend what is named here or above. For a call that a sandbox forbids, the kernel's "
             "log has its number."}};
  }
  return {{"trial", Ok, "a small program runs under tandem"}, examine_change_of_user(options)};
}

}  // namespace tandem::doctor
