#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "broker/call_table.h"
#include "ghumvee/front/doctor/finding.h"

namespace tandem::doctor {
namespace {

using enum Finding::Level;
using config::RunOptions;

bool relaxes_writes(const policies::Policy& policy) {
  return std::ranges::any_of(broker::rows(), [&policy](const broker::Row& row) {
    const broker::RowRoutes& routes = policy.routes.at(index_of(row));
    return row.call_class == broker::Class::Write &&
           (routes.temporal != 0 || std::ranges::min(routes.by_kind) == broker::Route::Relaxed);
  });
}

std::vector<Finding> examine_protection(const RunOptions& options) {
  std::vector<Finding> findings;
  const auto warn_if = [&findings](bool holds, std::string text, std::string advice) {
    if (holds) findings.push_back({"protection", Warning, std::move(text), std::move(advice)});
  };
  const auto warn_of = [&](const config::PathPatterns& paths, const char* key, const char* what) {
    warn_if(!paths.list.empty(), fmt::format("{}: {}", what, fmt::join(paths.list, " ")),
            fmt::format("Keep `{}` to what the program cannot do without.", key));
  };
  using config::Layout;
  using config::OnDivergence;
  const OnDivergence mode = options.recovery.mode;
  warn_if(options.replicas == 1, "one replica is compared with nothing", "Set `replicas: 2`.");
  warn_if(mode == OnDivergence::Audit, "an audit reports an attack, and lets it go on",
          "Once it has been quiet under real load, set `on_divergence` to `stop` or `contain`.");
  warn_if(mode == OnDivergence::Failover, "after a failover, the survivor may be subverted",
          "Against attacks, set `on_divergence` to `stop`, `contain` or `vote`.");
  warn_if(relaxes_writes(options.policy), "the policy lets some output leave before it is compared",
          "Use `guarded` or `server`, or a policy that extends one.");
  warn_if(options.layout == Layout::Code, "the heap and the stack lie alike in all replicas",
          "`tandem fit` tells whether the program stands another `layout`.");
  warn_if(options.layout == Layout::Kernel, "an address may be valid in several replicas",
          "`tandem fit` tells whether the program stands another `layout`.");
  warn_if(!options.protection_keys, "IP-MON's memory is only hidden", "Set `protection_keys: on`.");
  warn_if(options.masking.mode == broker::Masking::Everywhere,
          "a leak of an address to a client is masked, and raises no alarm",
          "Set `addresses: mask-logs`.");
  warn_if(options.threads.are_parallel, "parallel threads are compared less closely",
          "Set `threads: serial` if one core is enough.");
  warn_if(options.variants.has_rules_for_voters(), "rules excuse some differences",
          "Keep `rules` to what the builds really differ in.");
  warn_of(options.unreplicated, "unreplicated", "these programs run unprotected");
  warn_of(options.masking.unchecked_files, "unchecked_files", "these files are written unchecked");
  warn_of(options.masking.logs, "logs", "an address in these files is masked, and raises no alarm");
  warn_of(options.shared_files, "shared_files", "the leader can write to these files unchecked");
  warn_if(options.rights.honours_setuid, "whoever takes over all replicas can use setuid programs",
          "Set `setuid: off` unless the program needs them.");
  if (findings.empty()) findings.push_back({"protection", Ok, "nothing in the config weakens it"});
  return findings;
}

Finding examine_policy(const policies::Policy& policy) {
  constexpr size_t kMostNamed = 12;
  std::set<std::string_view> denied;
  for (const broker::Row& row : broker::rows()) {
    if (row.runs != broker::Runs::Never &&
        std::ranges::max(policy.routes.at(index_of(row)).by_kind) == broker::Route::Deny) {
      denied.insert(row.name);
    }
  }
  if (denied.empty()) return {"policy", Ok, "it denies no call outright that tandem can run"};
  const auto last = std::next(denied.begin(), std::min(denied.size(), kMostNamed));
  return {"policy", Warning,
          fmt::format(
              "it denies some or all uses of {}{}", fmt::join(denied.begin(), last, ", "),
              last == denied.end() ? "" : fmt::format(" and {} more", denied.size() - kMostNamed)),
          "The trial does without it. Try the program under load, and read the events."};
}

// systemd makes a service's folders when it starts, so a missing one need not be a mistake.
std::vector<Finding> examine_outputs(const RunOptions& options) {
  std::vector<Finding> findings;
  for (const std::filesystem::path path :
       {options.events_file, options.stats_file, options.pid_file, options.recording.file,
        options.operation.control_socket}) {
    if (path.empty()) continue;
    const std::filesystem::path folder = absolute(path).parent_path() / ".";
    if (access(folder.c_str(), F_OK) != 0 && errno == ENOENT) {
      findings.push_back({"outputs", Warning, fmt::format("{} has no folder yet", path.string()),
                          "Create the folder, unless the unit does."});
    } else if (std::error_code unknown; is_directory(path, unknown)) {
      findings.push_back({"outputs", Failure, path.string() + " is a folder", "Name a file."});
    } else if (access((access(path.c_str(), F_OK) == 0 ? path : folder).c_str(), W_OK) != 0) {
      findings.push_back({"outputs", Failure,
                          fmt::format("{} cannot be written: {}", path.string(), strerror(errno)),
                          "Let this user write it, or run doctor as the service's user."});
    }
  }
  if (findings.empty()) findings.push_back({"outputs", Ok, "tandem can write its files"});
  return findings;
}

}  // namespace

std::vector<Finding> examine_options(const RunOptions& options) {
  std::vector<Finding> findings{{"config", Ok, "it is valid"}, examine_policy(options.policy)};
  std::ranges::move(examine_protection(options), std::back_inserter(findings));
  std::ranges::move(examine_outputs(options), std::back_inserter(findings));
  return findings;
}

}  // namespace tandem::doctor
