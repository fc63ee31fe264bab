#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "ghumvee/formats/config/options.h"

namespace tandem::config {
namespace {

using policies::yaml::Node;

constexpr int kFewestVoters = 3;
constexpr policies::yaml::Range<uint64_t> kContainLimits{0, 1'000'000};

void store_mode(const Node& value, RunOptions& run) {
  run.recovery.mode = static_cast<OnDivergence>(policies::yaml::choice(
      value, "value", {kOnDivergenceNames.begin(), kOnDivergenceNames.end()}));
  const bool votes = run.recovery.mode == OnDivergence::Vote;
  if (votes && run.replicas < kFewestVoters) {
    value.fail(
        fmt::format("a vote needs {} replicas or more, not {}", kFewestVoters, run.replicas));
  }
  run.recovery.min_replicas = votes ? 2 : 1;  // A replica that is alone is not checked.
  run.operation.restart.is_on = run.recovery.mode == OnDivergence::Contain;
  run.operation.restart.limits_clients = !run.operation.restart.is_on;
}

void store_min_replicas(const Node& value, RunOptions& run) {
  run.recovery.min_replicas =
      static_cast<int>(policies::yaml::integer(value, {1, static_cast<uint64_t>(run.replicas)}));
}

void store_core_folder(const Node& value, RunOptions& run) {
  const std::string folder = run.recovery.core_folder = policies::yaml::path(value);
  if (access((folder + "/.").c_str(), W_OK | X_OK) != 0) {
    value.fail(fmt::format("cannot write to the folder {}: {}", policies::in_quotes(folder),
                           std::strerror(errno)));
  }
}

}  // namespace

std::vector<Option> recovery_options() {
  return {
      {.key = "on_divergence",
       .type = Option::Type::Choice,
       .choices = {kOnDivergenceNames.begin(), kOnDivergenceNames.end()},
       .fallback = "stop",
       .help = "Stop all replicas, evict the minority, survive crashes, only report, or contain it",
       .store = store_mode},
      {.key = "min_replicas",
       .type = Option::Type::Integer,
       .range = kReplicas,
       .help = "Stop if fewer replicas would be left (default: 2 for vote, otherwise 1)",
       .store = store_min_replicas},
      {.key = "contain_limit",
       .type = Option::Type::Integer,
       .range = kContainLimits,
       .fallback = "16",
       .help = "How many workers may diverge or crash before the set gets fresh layouts",
       .store =
           [](auto& value, auto& run) {
             run.recovery.contain_limit = policies::yaml::integer(value, kContainLimits);
           }},
      {.key = "core_folder",
       .type = Option::Type::Path,
       .value_name = "FOLDER",
       .help = "Leave core files of the replicas that are stopped or evicted here",
       .store = store_core_folder},
  };
}

}  // namespace tandem::config
