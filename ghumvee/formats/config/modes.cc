// Which modes of a run cannot be combined. All that are not named here can.
#include <fmt/core.h>

#include "ghumvee/formats/config/resolve.h"
#include "policies/bad_input.h"

namespace tandem::config {
namespace {

struct Mode {
  std::string_view name;
  bool (*is_on)(const RunOptions& run);
  std::string_view advice = "";
};

struct Conflict {
  Mode first;
  Mode second;
  std::string_view reason;
};

constexpr Mode kParallel{"--threads parallel",
                         [](const RunOptions& run) { return run.threads.are_parallel; },
                         "; use --threads serial"};
constexpr Mode kRecording{"--record or --observer",
                          [](const RunOptions& run) { return run.recording.is_wanted(); }};
constexpr Mode kReplacingLeader{"--on-divergence vote or failover", [](const RunOptions& run) {
                                  return run.recovery.replaces_leader();
                                }};
constexpr Mode kOwnLayouts{"--variant or --layout kernel", [](const RunOptions& run) {
                             return !run.variants.list.empty() || run.layout == Layout::Kernel;
                           }};
constexpr Mode kRules{"--rules for voters",
                      [](const RunOptions& run) { return run.variants.has_rules_for_voters(); }};
constexpr Mode kIndependent{"--processes independent", [](const RunOptions& run) {
                              return run.threads.has_independent_processes;
                            }};
constexpr Mode kSharedFiles{"--shared-files",
                            [](const RunOptions& run) { return !run.shared_files.list.empty(); }};
constexpr Mode kUnreplicated{"--unreplicated",
                             [](const RunOptions& run) { return !run.unreplicated.list.empty(); }};
constexpr Mode kDiverseHeap{"--heap diverse",
                            [](const RunOptions& run) { return run.heap.is_diverse; }};
constexpr Mode kBan{"--ban", [](const RunOptions& run) { return run.operation.ban.is_on(); }};
constexpr Mode kAudit{"--on-divergence audit", [](const RunOptions& run) {
                        return run.recovery.mode == OnDivergence::Audit;
                      }};

constexpr std::array kConflicts{
    Conflict{kParallel, kRecording, "a recording has one order for all threads of a process"},
    Conflict{kParallel, kReplacingLeader, "an heir takes over at one place in one stream"},
    Conflict{kParallel, kOwnLayouts, "locks are known by addresses that all replicas share"},
    Conflict{kParallel, kDiverseHeap, "locks are known by addresses that all replicas share"},
    Conflict{kParallel, kRules, "a rule follows one order of calls"},
    Conflict{kParallel, kSharedFiles, "copies can be compared only while no thread runs"},
    Conflict{kIndependent, kSharedFiles, "copies can be compared only while no process runs"},
    Conflict{kSharedFiles, kReplacingLeader, "only the first leader maps the file itself"},
    Conflict{kSharedFiles, kOwnLayouts, "copies must lie at one place in all replicas"},
    Conflict{kUnreplicated, kReplacingLeader, "a helper is the child of the first leader alone"},
    Conflict{kBan, kAudit, "an audit changes nothing for clients"},
};

}  // namespace

void check_modes(const RunOptions& run) {
  for (const auto& [first, second, reason] : kConflicts) {
    if (first.is_on(run) && second.is_on(run)) {
      throw policies::BadInput({}, fmt::format("{} {} {}: {}{}", first.name, kConflictWords,
                                               second.name, reason, first.advice));
    }
  }
}

std::string conflicts_table() {
  std::string table = "| this | cannot be combined with | because |\n|---|---|---|\n";
  for (const auto& [first, second, reason] : kConflicts)
    table += fmt::format("| {} | {} | {} |\n", first.name, second.name, reason);
  return table;
}

}  // namespace tandem::config
