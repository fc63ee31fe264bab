#include "ghumvee/config/options.h"

namespace tandem::config {
namespace {

using policies::yaml::Node;

using Pair = std::array<std::string_view, 2>;
constexpr Pair kThreads{"serial", "parallel"};
constexpr Pair kProcesses{"linked", "independent"};

bool is_second(const Node& value, const Pair& names) {
  return policies::yaml::choice(value, "value", {names.begin(), names.end()}) == 1;
}

// What is refused here rests on one stream for each domain, or on replicas that may differ.
void store_threads(const Node& value, RunOptions& run) {
  run.threads.are_parallel = is_second(value, kThreads);
  if (!run.threads.are_parallel) return;
  if (run.recording.is_wanted()) value.fail("--record and --observer need --threads serial");
  if (!run.variants.list.empty() || run.variants.has_rules_for_voters() ||
      run.layout == Layout::Kernel)
    value.fail("--variant, --rules and --layout kernel need --threads serial");
  if (run.recovery.replaces_leader()) {
    value.fail("--on-divergence vote and failover need --threads serial");
  }
}

}  // namespace

std::vector<Option> thread_options() {
  return {
      {.key = "threads",
       .type = Option::Type::Choice,
       .choices = {kThreads.begin(), kThreads.end()},
       .fallback = "serial",
       .help = "Let threads take turns, or run at once and repeat the order of their locks",
       .store = store_threads},
      {.key = "processes",
       .type = Option::Type::Choice,
       .choices = {kProcesses.begin(), kProcesses.end()},
       .fallback = "linked",
       .help = "Whether memory that processes share can steer what they do",
       .store =
           [](const Node& value, RunOptions& run) {
             run.threads.has_independent_processes = is_second(value, kProcesses);
           }},
  };
}

}  // namespace tandem::config
