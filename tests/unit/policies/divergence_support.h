// Plays a leader's and a follower's calls against each other under divergence rules.
#pragma once

#include <fmt/core.h>

#include <map>

#include "policies/rules/matcher.h"
#include "policies/rules/reader.h"
#include "tests/unit/policies/support.h"

namespace tandem::rules {

using Calls = std::vector<Call>;

// The first rule is on line 2.
inline RuleSet rules_of(const std::string& text) {
  return read_rules_text("version 1\n" + text, "r.rules");
}

inline Call call(const std::string& title, broker::Arguments arguments = {}) {
  return {&policies::row_named(title), arguments};
}

inline Call writing(uint64_t fd, const std::string& bytes, const std::string& title = "write") {
  Call result = call(title, {fd, broker::kGoodPointer, bytes.size()});
  result.inputs = {{1, broker::Part::Bytes, false, bytes}};
  return result;
}

inline Call opening(const std::string& path, const std::string& operation = "read-only") {
  Call result = call("openat " + operation, {0, broker::kGoodPointer});
  result.inputs = {{1, broker::Part::Bytes, false, path + '\0'}};
  return result;
}

struct Played {
  std::string story;  // A word for each verdict.
  std::map<std::string, int> uses;
};

// Both sides end with exit_group. A write returns its size, and any other call 100 + its position.
inline Played play(const RuleSet& set, Calls leader, Calls follower, Role role = Role::Voter,
                   bool leader_is_late = false) {
  leader.push_back(call("exit_group"));
  follower.push_back(leader.back());
  Matcher matcher(set, role);
  Played played;
  for (size_t l = 0, f = 0; l < leader.size() && f < follower.size();) {
    Verdict verdict = matcher.next(leader_is_late ? nullptr : &leader[l], follower[f]);
    if (verdict.action == Action::NeedLeader) verdict = matcher.next(&leader[l], follower[f]);
    if (verdict.used != nullptr) ++played.uses[verdict.used->name];
    constexpr std::array kWords{"need", "DIVERGE", "agree", "skip", "answer", "report", "run"};
    played.story += std::string(played.story.empty() ? "" : " ") +
                    kWords.at(static_cast<size_t>(verdict.action));
    if (verdict.action == Action::Answer) played.story += fmt::format("={}", verdict.result.value);
    if (verdict.action <= Action::Diverge) break;
    if (verdict.action <= Action::Skip) {
      const std::string* bytes = written_by(leader[l]);
      matcher.note_result({static_cast<int64_t>(bytes != nullptr ? bytes->size() : 100 + l)});
      ++l;
    }
    if (verdict.action != Action::Skip) ++f;
  }
  return played;
}

}  // namespace tandem::rules
