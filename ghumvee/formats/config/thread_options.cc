#include "ghumvee/formats/config/options.h"

namespace tandem::config {
namespace {

using policies::yaml::Node;

using Pair = std::array<std::string_view, 2>;
constexpr Pair kThreads{"serial", "parallel"};
constexpr Pair kProcesses{"linked", "independent"};

bool is_second(const Node& value, const Pair& names) {
  return policies::yaml::choice(value, "value", {names.begin(), names.end()}) == 1;
}

}  // namespace

std::vector<Option> thread_options() {
  return {
      {.key = "threads",
       .type = Option::Type::Choice,
       .choices = {kThreads.begin(), kThreads.end()},
       .fallback = "serial",
       .help = "Let threads take turns, or run at once and repeat the order of their locks",
       .store = [](const Node& value,
                   RunOptions& run) { run.threads.are_parallel = is_second(value, kThreads); }},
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
