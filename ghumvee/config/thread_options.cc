#include "ghumvee/config/options.h"

namespace tandem::config {

std::vector<Option> thread_options() {
  return {
      {.key = "threads",
       .type = Option::Type::Choice,
       .choices = {"serial"},
       .fallback = "serial",
       .help = "How tasks that share memory are kept in step",
       .store = [](const policies::yaml::Node&, RunOptions&) {}},
  };
}

}  // namespace tandem::config
