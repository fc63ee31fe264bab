// The reader of divergence rules. What it accepts must load again as it is shown, and must never
// let a sensitive call of the leader pass a voting follower that makes another one.
#include <cstdlib>
#include <string>

#include "policies/rules/matcher.h"
#include "policies/rules/reader.h"
#include "tests/fuzz/fuzz.h"

namespace tandem::fuzz {
namespace {

// The file's own bytes pick the calls, from among those that its rules name.
void try_calls(const rules::RuleSet& set, std::span<const uint8_t> choices) {
  rules::Rows named;
  for (const rules::Rule& rule : set.rules) {
    for (const rules::Step& step : rule.steps) named |= step.rows;
  }
  std::vector<rules::Call> calls;
  for (const broker::Row& row : broker::rows()) {
    if (named[index_of(row)]) calls.push_back({&row, {}, {{1, broker::Part::Bytes, false, "ab"}}});
  }
  rules::Matcher matcher(set, rules::Role::Voter);
  for (size_t at = 1; at < std::min<size_t>(choices.size(), 64) && !calls.empty(); ++at) {
    const rules::Call& leader = calls[choices[choices.size() - at] % calls.size()];
    const rules::Call& follower = calls[choices[at] % calls.size()];
    const rules::Action action = matcher.next(&leader, follower).action;
    if (action == rules::Action::Skip && is_sensitive(leader.row->call_class)) std::abort();
    if (action == rules::Action::Run && is_sensitive(follower.row->call_class)) std::abort();
    if (matcher.needs_result()) matcher.note_result({1});
  }
}

}  // namespace

void try_input(std::span<const uint8_t> input) {
  rules::RuleSet set;
  try {
    set = rules::read_rules_text(std::string(input.begin(), input.end()), "input");
  } catch (const policies::BadInput&) {
    return;
  }
  if (rules::read_rules_text(show(set), "shown").rules.size() != set.rules.size()) std::abort();
  try_calls(set, input);
}

}  // namespace tandem::fuzz
