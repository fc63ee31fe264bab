#include "ghumvee/formats/config/options.h"

namespace tandem::config {

std::vector<Option> thread_options() {
  return {
      {.key = "threads",
       .type = Option::Type::Choice,
       .choices = {"serial", "parallel"},
       .fallback = "serial",
       .help = "Let threads take turns, or run at once and repeat the order of their locks",
       .store = [](auto& value,
                   auto& run) { run.threads.are_parallel = value.scalar == "parallel"; }},
      {.key = "processes",
       .type = Option::Type::Choice,
       .choices = {"linked", "independent"},
       .fallback = "linked",
       .help = "Whether memory that processes share can steer what they do",
       .store =
           [](auto& value, auto& run) {
             run.threads.has_independent_processes = value.scalar == "independent";
           }},
  };
}

}  // namespace tandem::config
