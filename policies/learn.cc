#include "policies/learn.h"

#include <fmt/core.h>

#include <algorithm>

#include "broker/names.h"
#include "policies/allowlist.h"
#include "policies/definition.h"
#include "policies/reader.h"
#include "policies/vocabulary.h"
#include "policies/writing.h"

namespace tandem::policies {
namespace {

using broker::FdKind;
using broker::FdKinds;
using broker::Route;
using broker::Row;

// A row that the base policy leaves, on these kinds, to the cross-process monitor.
struct Cost {
  const Row* row;
  FdKinds kinds;
  uint64_t calls;
};

FdKinds kinds_seen(const Row& row, const Usage& usage) {
  const bool known = takes_descriptor(row) && usage.kinds != 0;
  return known ? usage.kinds : kAllKinds;
}

// The rows with the most calls come first.
std::vector<Cost> lockstep_costs(const Profile& profile, const Policy& base) {
  std::vector<Cost> costs;
  for (const auto& [row, usage] : profile.usage) {
    const FdKinds seen = kinds_seen(*row, usage);
    const FdKinds kinds = seen & kinds_on(base.routes[index_of(*row)], Route::Lockstep);
    // Calls that were in process count too, if the base is stricter than the run's own policy.
    const uint64_t calls = usage.lockstep_calls + (kinds == seen ? usage.in_process_calls : 0);
    if (kinds != 0 && calls != 0) costs.push_back({row, kinds, calls});
  }
  std::ranges::stable_sort(costs, std::greater(), &Cost::calls);
  return costs;
}

std::string_view obstacle(const Cost& cost, const Policy& base) {
  if (base.clauses.contains(cost.row)) return "the base policy has a condition, log or kill for it";
  if (!can_run_in_process(*cost.row)) return why_not_in_process(*cost.row);
  const bool only_procfs = (cost.kinds & ~bit_of(FdKind::Proc)) == 0 && moves_bytes(*cost.row);
  return only_procfs ? kProcfsReason : "";
}

// The `server` preset already tells inputs from outputs, so its routes are borrowed here.
Route route_for(const Row& row) {
  static const Policy kServer = compile(read_policy("server"));
  return std::min(kServer.routes[index_of(row)].route(0), Route::Confirm);
}

std::string_view justification(Route route) {
  switch (route) {
    case Route::Relaxed: return "It sends nothing out, so the followers can check it afterwards.";
    case Route::Deferred:
      return "It returns at once, but takes effect only when the followers agree.";
    default: return "It acts on the outside, so it waits until the followers agree.";
  }
}

std::string rule_for(const Cost& cost, const Policy& base) {
  const Row& row = *cost.row;
  // Telling kinds apart costs a lookup, which only reads and writes pay anyway.
  const FdKinds kinds = moves_bytes(row) ? cost.kinds & ~bit_of(FdKind::Proc)
                                         : kinds_on(base.routes[index_of(row)], Route::Lockstep);
  const Names operations = operation_of(row).empty() ? Names() : Names{operation_of(row)};
  return yaml_selection({row.name}, operations, kinds, 2) +
         fmt::format("    route: {}\n", name_of(route_for(row)));
}

double percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

// The parts of a proposal, as YAML but for the warnings.
struct Draft {
  std::string heading;
  std::vector<std::string> warnings;
  std::string rules;
  std::string footer;
};

Draft move_hot_calls(const Profile& profile, const Policy& base, Heat heat) {
  const std::vector<Cost> costs = lockstep_costs(profile, base);
  uint64_t total = 0;
  for (const Cost& cost : costs) total += cost.calls;

  std::string rules;
  std::string immovable;
  uint64_t moved = 0;
  for (const Cost& cost : costs) {
    if (cost.calls < heat.calls || percent(cost.calls, total) < 100 * heat.share) break;
    const std::string tally = fmt::format("{}: {} calls, {:.1f}%.", title_of(*cost.row), cost.calls,
                                          percent(cost.calls, total));
    if (const std::string_view reason = obstacle(cost, base); !reason.empty()) {
      immovable += yaml_comment(fmt::format("{} It stays in lockstep, because {}.", tally, reason));
      continue;
    }
    rules += yaml_comment(fmt::format("{} {}", tally, justification(route_for(*cost.row))), "  ");
    rules += rule_for(cost, base);
    moved += cost.calls;
  }

  Draft draft{.heading = yaml_comment(fmt::format(
                  "Learned from {} run(s). The base policy leaves {} calls in lockstep, and these "
                  "rules move {:.1f}% of them.",
                  profile.runs, total, percent(moved, total))),
              .warnings = {},
              .rules = rules,
              .footer = {}};
  if (moved == 0)
    draft.warnings.emplace_back("no hot call can leave lockstep; was the program under load?");
  if (!immovable.empty()) draft.footer = "\n# Hot calls that no policy can move:\n" + immovable;
  return draft;
}

Proposal finish(const Draft& draft, const Profile& profile, const Policy& base) {
  Proposal proposal{draft.heading, {}};
  if (profile.divergences > 0) {
    proposal.warnings.push_back(fmt::format(
        "the events hold {} divergence(s), so the counts may stem from an attack; find the cause "
        "before you enforce this policy",
        profile.divergences));
  }
  std::ranges::copy(draft.warnings, std::back_inserter(proposal.warnings));
  for (const std::string& warning : proposal.warnings)
    proposal.yaml += yaml_comment("Warning: " + warning);
  proposal.yaml += fmt::format("version: {}\nextends: {}\nrules:{}\n{}{}", yaml::kFormatVersion,
                               yaml_text(base.name), draft.rules.empty() ? " []" : "", draft.rules,
                               draft.footer);
  return proposal;
}

}  // namespace

Proposal learn(const Profile& profile, const Policy& base, Heat heat) {
  return finish(move_hot_calls(profile, base, heat), profile, base);
}

Proposal learn_allowlist(const Profile& profile, const Policy& base, std::optional<Heat> heat) {
  Draft draft = heat ? move_hot_calls(profile, base, *heat) : Draft{};
  draft.heading += yaml_comment(fmt::format(
      "An allowlist from {} run(s). What the program did not do in those, such as to reload or to "
      "rotate its logs, fails with EPERM and is reported in a 'denied' event.",
      profile.runs));
  if (const int unfinished = profile.starts - profile.restarts - profile.runs; unfinished > 0) {
    draft.warnings.push_back(
        fmt::format("{} run(s) have no exit event, so their calls are not known", unfinished));
  }
  draft.rules += allowlist_rules(profile, base);
  return finish(draft, profile, base);
}

}  // namespace tandem::policies
