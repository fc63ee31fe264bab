#include "ghumvee/formats/recording/proposal.h"

#include "ghumvee/formats/recording/calls.h"
#include "policies/rules/proposal.h"

namespace tandem::recording {
namespace {

// Each build runs its own loader, with no rule.
std::vector<rules::Call> programs_calls(const std::vector<DiffCall>& calls) {
  std::vector<rules::Call> programs;
  for (const DiffCall& call : calls) {
    if (!call.is_loaders) programs.push_back(without_addresses(call.call));
  }
  return programs;
}

}  // namespace

std::string proposed_rules(const Diff& diff) {
  std::vector<rules::Difference> differences;
  for (const Hunk& hunk : diff.hunks) {
    const std::vector<rules::Call> context = programs_calls(hunk.context);
    differences.push_back({context.empty() ? std::nullopt : std::optional(context.back()),
                           programs_calls(hunk.sides[0]), programs_calls(hunk.sides[1])});
  }
  return rules::propose(differences);
}

}  // namespace tandem::recording
