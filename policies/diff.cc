#include "policies/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "broker/names.h"
#include "policies/cases.h"
#include "policies/reader.h"
#include "policies/vocabulary.h"
#include "policies/writing.h"

namespace tandem::policies {
namespace {

using broker::FdKinds;
using broker::Route;
using broker::Row;

enum class Direction : uint8_t { Weaker, Stricter, Neither };

template <typename Strength>
Direction direction_of(const Strength& before, const Strength& after) {
  if (after == before) return Direction::Neither;
  return after < before ? Direction::Weaker : Direction::Stricter;
}

// What a policy does with one call.
struct Treatment {
  Treatment(const Policy& policy, const Row& row, FdKinds kind, const Facts& facts) {
    const broker::RowRoutes& routes = policy.routes[index_of(row)];
    const Verdict verdict = policy.verdict(row, kind, facts);
    action = verdict.action;
    error = verdict.error;
    is_exempt = routes.may_be_exempt(kind);
    route = is_exempt ? Route::Relaxed : std::min(routes.route(kind), Route::Lockstep);
  }

  // An exempt call is relaxed at times, and so is weaker than one that never is.
  [[nodiscard]] auto strength() const { return std::tuple(action, route, is_exempt); }

  [[nodiscard]] std::string text() const {
    if (action == Action::Deny) return fmt::format("deny ({})", errno_names()[error - 1]);
    if (is_exempt) return "lockstep with exemptions";
    return std::string(action == Action::Run ? name_of(route) : name_of(action));
  }

  auto operator<=>(const Treatment&) const = default;

  Action action;
  Route route;
  bool is_exempt;
  int error;
};

struct Change {
  Direction direction;
  bool has_looser_verdict;
  const Row* row;
  std::string scope;  // Such as " on socket" or " for /etc/shadow". Empty for all of the row.
  std::string step;   // Such as "lockstep to relaxed".
};

std::string scope_of(FdKinds kinds, const Names& cases, bool is_every_case) {
  const Names others = names_of(kAllKinds & ~kinds);
  std::string text;
  if (!others.empty())
    text = others.size() == 1 ? " except on " + joined(others) : " on " + joined(names_of(kinds));
  return is_every_case ? text : text + " for " + joined(cases);
}

void add_changes(std::vector<Change>& changes, const Row& row, const std::vector<Case>& cases,
                 const Policy& before, const Policy& after) {
  using Step = std::pair<Treatment, Treatment>;
  std::map<std::pair<Step, FdKinds>, std::vector<const Case*>> groups;
  for (const Case& each : cases) {
    std::map<Step, FdKinds> steps;
    for (const size_t index : broker::Bits{kAllKinds}) {
      const FdKinds kind = 1U << index;
      const FdKinds asked = takes_descriptor(row) ? kind : 0;
      steps[{{before, row, asked, each.facts}, {after, row, asked, each.facts}}] |= kind;
    }
    for (const auto& [step, kinds] : steps) {
      if (step.first != step.second) groups[{step, kinds}].push_back(&each);
    }
  }
  for (const auto& [key, members] : groups) {
    const auto& [from, to] = key.first;
    Names texts;
    for (const Case* each : members) add_once(texts, each->text);
    changes.push_back({direction_of(from.strength(), to.strength()), to.action < from.action, &row,
                       scope_of(key.second, texts, members.size() == cases.size()),
                       from.text() + " to " + to.text()});
  }
}

std::vector<Change> changes_of_calls(const Policy& before, const Policy& after) {
  std::vector<Change> changes;
  Cases known;
  for (const Row& row : broker::rows()) {
    std::vector<const Clauses*> lists;
    for (const Policy* policy : {&before, &after}) {
      for (const Clauses& clauses : policy->clauses_of(row)) lists.push_back(&clauses);
    }
    const bool is_unchanged =
        std::ranges::equal(before.clauses_of(row), after.clauses_of(row), &Clauses::repeats);
    if (const auto& cases = known.of(is_unchanged ? std::vector<const Clauses*>() : lists)) {
      add_changes(changes, row, *cases, before, after);
    } else {
      changes.push_back({Direction::Weaker, true, &row, "",
                         "some patterns to others, which overlap in too many ways to compare"});
    }
  }
  return changes;
}

class Report {
 public:
  // Calls that change alike share a line.
  void add_calls(const std::vector<Change>& changes) {
    std::map<std::tuple<Direction, std::string, std::string>, std::vector<const Row*>> groups;
    for (const Change& change : changes)
      groups[{change.direction, change.step, change.scope}].push_back(change.row);
    for (const auto& [key, rows] : groups) {
      const auto& [direction, step, scope] = key;
      add(direction, fmt::format("{}{}: {}", step, scope, listed(rows)));
    }
  }

  // `to_text` shows a value. The larger one is the weaker, unless `is_reversed`.
  template <typename ToText>
  void add_setting(std::string_view name, uint32_t before, uint32_t after, ToText to_text,
                   bool is_reversed = false) {
    if (before == after) return;
    add(is_reversed ? direction_of(before, after) : direction_of(after, before),
        fmt::format("{}: {} to {}", name, to_text(before), to_text(after)));
  }

  [[nodiscard]] std::string text() const {
    constexpr std::array kHeadings{"weaker:\n", "stricter:\n", "neither weaker nor stricter:\n"};
    std::string all;
    for (size_t at = 0; at < sections_.size(); ++at) {
      if (!sections_[at].empty()) all += kHeadings.at(at) + sections_[at];
    }
    if (all.empty()) return "no difference\n";
    return sections_.front().empty() ? "nothing is weaker\n" + all : all;
  }

 private:
  void add(Direction direction, std::string_view line) {
    sections_.at(static_cast<size_t>(direction)) += wrap(line, "  ", "      ");
  }

  std::array<std::string, 3> sections_;
};

void add_settings(Report& report, const Policy& before, const Policy& after) {
  const auto number = [](uint32_t value) { return value; };
  const auto time = [](uint32_t value) { return yaml::duration_text(yaml::Duration(value)); };
  const auto share = [](double value) { return fmt::format("{:.5g}", value / kWholeShare); };
  report.add_setting("lead buffer", before.lead.buffer_bytes, after.lead.buffer_bytes,
                     yaml::byte_size_text);
  report.add_setting("lead records", before.lead.records, after.lead.records, number);
  report.add_setting("lead time", before.lead.milliseconds, after.lead.milliseconds, time);
  const broker::TemporalRule& from = before.temporal;
  const broker::TemporalRule& to = after.temporal;
  if (from.share == 0 || to.share == 0) return;  // The calls tell of that.
  report.add_setting("temporal threshold", from.threshold, to.threshold, number, true);
  report.add_setting("temporal share", from.share, to.share, share);
  report.add_setting("temporal window min", from.min_window_ms, to.min_window_ms, time);
  report.add_setting("temporal window max", from.max_window_ms, to.max_window_ms, time);
}

}  // namespace

std::string diff(const Policy& before, const Policy& after) {
  Report report;
  report.add_calls(changes_of_calls(before, after));
  add_settings(report, before, after);
  return report.text();
}

std::optional<std::string> first_looser_verdict(const Policy& before, const Policy& after) {
  const std::vector<Change> changes = changes_of_calls(before, after);
  const auto first = std::ranges::find_if(changes, &Change::has_looser_verdict);
  if (first == changes.end()) return std::nullopt;
  return fmt::format("{}{} would go from {}", title_of(*first->row), first->scope, first->step);
}

}  // namespace tandem::policies
