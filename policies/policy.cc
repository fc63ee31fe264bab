#include "policies/policy.h"

#include <algorithm>

#include "broker/questions.h"
#include "policies/cases.h"

namespace tandem::policies {
namespace {

using broker::Act;
using broker::FdKind;
using broker::Row;

// An open starts at the working directory or at a folder's descriptor.
constexpr broker::FdKinds kStartsOfPaths = bit_of(FdKind::None) | bit_of(FdKind::File);

void keep_stricter(Verdict& strictest, const Verdict& verdict) {
  if (verdict.action >= strictest.action) strictest = verdict;
}

bool opens_to_change(const Row& row) {
  return opens_plainly(row) && row.call_class == broker::Class::Filesystem;
}

// The strictest refusal that `judge(row, clauses)` finds among the rows with conditions on paths.
template <typename Judge>
Verdict strictest_refusal(const Policy& policy, Judge judge) {
  Verdict strictest;
  for (const auto& [row, lists] : policy.clauses) {
    for (const Clauses& clauses : lists) {
      if (subject_of(*row) == Subject::Path && clauses.has_conditions())
        keep_stricter(strictest, judge(*row, clauses));
    }
  }
  return strictest.refuses() ? strictest : Verdict{};
}

// The files below a folder get new names with it. None may escape a refusal by that, or arrive
// where it could not have been written.
Verdict verdict_on_moving(const Row& row, const Clauses& clauses, const std::string& from,
                          const std::string& to, bool is_folder) {
  const std::optional<std::vector<std::string>> endings =
      is_folder ? endings_that_differ(clauses, from, to) : std::vector<std::string>{""};
  if (!endings) return {Action::Deny, EPERM, clauses.back().verdict.where};
  Verdict strictest;
  for (const std::string& ending : *endings) {
    const Verdict before = clauses.verdict(kStartsOfPaths, {from + ending});
    const Verdict after = clauses.verdict(kStartsOfPaths, {to + ending});
    if (!after.refuses()) keep_stricter(strictest, before);
    if (opens_to_change(row) && (ending.empty() || !before.refuses()))
      keep_stricter(strictest, after);
  }
  return strictest;
}

}  // namespace

std::span<const Clauses> Policy::clauses_of(const Row& row) const {
  const auto found = clauses.find(&row);
  return found == clauses.end() ? std::span<const Clauses>() : found->second;
}

Verdict Policy::verdict(const Row& row, broker::FdKinds kinds, const Facts& facts) const {
  const broker::RowRoutes& own = routes.at(index_of(row));
  Verdict strictest;
  if (own.route(kinds) == broker::Route::Deny) strictest = {Action::Deny, own.error};
  for (const Clauses& each : clauses_of(row)) keep_stricter(strictest, each.verdict(kinds, facts));
  return strictest;
}

bool Policy::asks_for_paths(const Row& row) const {
  const auto has_paths = [this](const Row& each) {
    return subject_of(each) == Subject::Path &&
           std::ranges::any_of(clauses_of(each), &Clauses::has_conditions);
  };
  if (row.act != Act::Rename && row.act != Act::Link && row.act != Act::TruncatePath)
    return has_paths(row);
  return std::ranges::any_of(clauses, [&](const auto& entry) {
    return has_paths(*entry.first) &&
           (row.act != Act::TruncatePath || opens_to_change(*entry.first));
  });
}

Verdict Policy::verdict_on_truncating(const Facts& file) const {
  return strictest_refusal(*this, [&file](const Row& row, const Clauses& list) {
    const bool writes = opens_to_change(row) && !row.has(broker::Role::Mode);
    return writes ? list.verdict(kStartsOfPaths, file) : Verdict{};
  });
}

Verdict Policy::verdict_on_naming(const std::string& from, const std::string& to,
                                  bool is_folder) const {
  return strictest_refusal(*this, [&](const Row& row, const Clauses& list) {
    return verdict_on_moving(row, list, from, to, is_folder);
  });
}

}  // namespace tandem::policies
