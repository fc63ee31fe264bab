#include "policies/cases.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <set>

namespace tandem::policies {
namespace {

using Conditions = std::vector<const Condition*>;

std::optional<std::vector<Case>> path_cases(const Conditions& conditions) {
  std::vector<PathGlobs::Cursor> cursors;
  for (const Condition* condition : conditions) cursors.push_back(condition->paths.after("/"));
  const std::optional<std::vector<std::string>> paths = PathGlobs::endings(cursors);
  if (!paths) return std::nullopt;
  std::vector<Case> cases;
  for (const std::string& path : *paths) {
    const Facts facts{path.empty() ? "/" : path};
    const bool is_named =
        std::ranges::any_of(conditions, [&](const Condition* each) { return each->holds(facts); });
    cases.push_back({facts, is_named ? printable(facts.path) : "other paths"});
  }
  return cases;
}

// The values that some condition names, and one for all others.
std::vector<Constant> named_and_other(const Conditions& conditions,
                                      std::vector<int> Condition::*values, const Constants& known,
                                      std::string_view others) {
  std::set<int> named;
  for (const Condition* each : conditions)
    named.insert((each->*values).begin(), (each->*values).end());
  std::vector<Constant> all;
  all.reserve(named.size() + 1);
  for (const int value : named) all.push_back({known.names_of({value}).front(), value});
  all.push_back({named.empty() ? "" : others, -1});
  return all;
}

std::vector<Case> socket_cases(const Conditions& conditions) {
  std::vector<Case> cases;
  for (const Constant& family :
       named_and_other(conditions, &Condition::families, socket_families(), "other families")) {
    for (const Constant& type :
         named_and_other(conditions, &Condition::types, socket_types(), "other types")) {
      Names words{family.name, type.name};
      std::erase(words, "");
      cases.push_back({{.family = family.value, .type = type.value},
                       fmt::to_string(fmt::join(words, " with "))});
    }
  }
  return cases;
}

std::vector<Case> protection_cases(const Conditions& conditions) {
  int named = 0;
  for (const Condition* each : conditions) named |= each->protection;
  std::vector<Case> cases{{{}, "other memory"}};
  for (int bits = 1; bits <= named; ++bits) {
    if ((bits & ~named) == 0)
      cases.push_back(
          {{.protection = bits}, fmt::to_string(fmt::join(protection_names(bits), "|"))});
  }
  return cases;
}

std::optional<std::vector<Case>> cases_for(const Conditions& conditions) {
  switch (conditions.empty() ? Subject::None : conditions.front()->subject) {
    case Subject::Path: return path_cases(conditions);
    case Subject::Socket: return socket_cases(conditions);
    case Subject::Protection: return protection_cases(conditions);
    case Subject::None: break;
  }
  return std::vector<Case>(1);
}

}  // namespace

const std::optional<std::vector<Case>>& Cases::of(const std::vector<const Clauses*>& lists) {
  Conditions conditions;
  for (const Clauses* clauses : lists) {
    for (const Clause& clause : *clauses) {
      if (clause.condition) conditions.push_back(clause.condition.get());
    }
  }
  const auto [entry, is_new] = found_.try_emplace(conditions);
  if (is_new) entry->second = cases_for(conditions);
  return entry->second;
}

std::optional<std::vector<std::string>> endings_that_differ(const Clauses& clauses,
                                                            const std::string& from,
                                                            const std::string& to) {
  std::vector<PathGlobs::Cursor> cursors;
  bool differ = false;
  for (const Clause& clause : clauses) {
    if (!clause.condition) continue;
    const PathGlobs& paths = clause.condition->paths;
    cursors.insert(cursors.end(), {paths.after(from), paths.after(to)});
    differ = differ || cursors.back() != cursors.end()[-2];
  }
  return differ ? PathGlobs::endings(cursors) : std::vector<std::string>{""};
}

}  // namespace tandem::policies
