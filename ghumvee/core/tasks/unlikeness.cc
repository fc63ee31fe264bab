#include "ghumvee/core/tasks/unlikeness.h"

#include <algorithm>

#include "broker/questions.h"
#include "policies/rules/matcher.h"

namespace tandem::tasks {

using broker::Class;

broker::Unlikeness unlikeness_for(const config::RunOptions& options, bool is_first_program) {
  const bool has_kernel_layout = options.layout == config::Layout::Kernel;
  broker::Unlikeness unlikeness{};
  unlikeness.has_own_layouts =
      has_kernel_layout || (is_first_program && !options.variants.list.empty());
  unlikeness.consults = unlikeness.has_own_layouts || options.variants.has_rules_for_voters();
  if (!unlikeness.consults) return unlikeness;

  const rules::Matcher matcher(options.variants.rules, rules::Role::Voter);
  const bool has_private_paths = !options.variants.rules.private_paths.empty();
  for (const broker::Row& row : broker::rows()) {
    const bool names_file =
        std::ranges::count(row.args, broker::Kind::String, &broker::Arg::kind) != 0;
    if ((unlikeness.has_own_layouts && concerns_memory(row)) || (has_private_paths && names_file)) {
      unlikeness.maybe_own.add(row);
    }
    if (matcher.must_see(row)) unlikeness.watched.add(row);
  }
  return unlikeness;
}

}  // namespace tandem::tasks
