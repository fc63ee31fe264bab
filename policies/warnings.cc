#include "policies/warnings.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "policies/cases.h"
#include "policies/path_names.h"
#include "policies/twins.h"
#include "policies/vocabulary.h"
#include "policies/writing.h"

namespace tandem::policies {
namespace {

using broker::Row;

struct Need {
  std::string_view title;
  std::string_view consequence;
  int protection = PROT_READ | PROT_WRITE;
  bool may_fail = false;  // Then only `kill` does the harm.
};

constexpr std::string_view kNoStart = "no program that uses libc can start";
constexpr std::string_view kNoLoading = "no dynamically linked program can start";
constexpr auto kNeeds = std::to_array<Need>({
    {"exit_group", "no program can end in order"},
    {"exit", "no thread can end"},
    {"rt_sigreturn", "no signal handler can return"},
    {"mmap anonymous", kNoLoading},
    {"mmap file", kNoLoading, PROT_READ | PROT_EXEC},
    {"mmap file", kNoLoading, PROT_READ},
    {"mprotect", kNoStart, PROT_READ},
    {"arch_prctl ARCH_SET_FS", kNoStart},
    {"openat read-only", kNoLoading},
    {"read", kNoLoading},
    {.title = "brk", .consequence = kNoStart, .may_fail = true},
    {.title = "set_tid_address", .consequence = kNoStart, .may_fail = true},
    {.title = "set_robust_list", .consequence = kNoStart, .may_fail = true},
    {.title = "rseq", .consequence = kNoStart, .may_fail = true},
    {.title = "close", .consequence = kNoLoading, .may_fail = true},
});

// tandem's own stands for the one that the program will load.
std::string path_of_libc() {
  Dl_info library{};
  const bool is_found = dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library) != 0;
  return with_links_followed(is_found ? library.dli_fname : "/lib/libc.so.6");
}

class Review {
 public:
  explicit Review(const std::vector<Rule>& rules) : rules_(rules), clauses_(find_clauses(rules)) {
    find_shadowed();
    find_open_twins();
    find_fatal();
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> texts;
    texts.reserve(warnings_.size());
    for (const auto& [rule, cause] : warnings_)
      texts.push_back(fmt::format("{}: {}", rules_[rule].where.text(), cause));
    return texts;
  }

 private:
  [[nodiscard]] const Clauses& clauses_of(const Row& row) const { return clauses_[index_of(row)]; }

  // The rules that decide the calls which this one matches. It is among them if that is not known.
  std::set<size_t> deciders_for(size_t position) {
    const Rule& rule = rules_[position];
    Clauses own;
    own.push_back({position, kAllKinds, rule.condition, {}});
    std::set<size_t> deciders;
    for (const auto [row, kinds] : rule.targets) {
      const auto& cases = cases_.of({&clauses_of(*row), &own});
      if (!cases) return {position};
      for (const Case& each : *cases) {
        if (rule.condition && !rule.condition->holds(each.facts)) continue;
        for (const size_t kind : broker::Bits{kinds})
          deciders.insert(clauses_of(*row).find(kind, each.facts)->rule);
      }
      if (deciders.contains(position)) break;
    }
    return deciders;
  }

  // To override what it inherits is why a policy extends another, but a lost refusal is worth a
  // word.
  void find_shadowed() {
    for (size_t position = 0; position < rules_.size(); ++position) {
      const Rule& rule = rules_[position];
      const std::set<size_t> deciders = deciders_for(position);
      const auto surprises = [&](size_t later) {
        return rules_[later].where.source == rule.where.source ||
               (rule.action >= Action::Deny && rules_[later].action < Action::Deny);
      };
      if (deciders.contains(position) || std::ranges::none_of(deciders, surprises)) continue;
      std::string places;
      for (const size_t later : deciders)
        places += (places.empty() ? "" : ", ") + rules_[later].where.text();
      warnings_.emplace(position, fmt::format("this rule is shadowed: the last rule that matches "
                                              "wins, and all that it picks goes by {}",
                                              places));
    }
  }

  // A twin that the rule excepts, or that a later rule picks, is open on purpose.
  void add_if_open(std::map<size_t, std::pair<Rows, Rows>>& gaps, const Row& row,
                   const Twin& twin) {
    const auto& cases = cases_.of({&clauses_of(row), &clauses_of(*twin.row)});
    if (!cases) return;
    for (const Case& each : *cases) {
      for (const size_t kind : broker::Bits{takes_descriptor(*twin.row) ? kAllKinds : 1U}) {
        const Clause* denial = clauses_of(row).find(kind, each.facts);
        const Clause* other = clauses_of(*twin.row).find(kind, each.facts);
        if (denial == nullptr || !denial->verdict.refuses() ||
            (twin.only_for_paths && !clauses_of(row).has_conditions()) ||
            std::ranges::count(rules_[denial->rule].exceptions, twin.row) != 0 ||
            (other != nullptr && (other->verdict.refuses() || other->rule > denial->rule)))
          continue;
        gaps[denial->rule].first.push_back(&row);
        gaps[denial->rule].second.push_back(twin.row);
      }
    }
  }

  void find_open_twins() {
    std::map<size_t, std::pair<Rows, Rows>> gaps;
    for (const Row& row : broker::rows()) {
      if (row.runs == broker::Runs::Never) continue;
      for (const Twin& twin : twins_of(row)) add_if_open(gaps, row, twin);
    }
    for (const auto& [rule, gap] : gaps) {
      warnings_.emplace(rule, fmt::format("this refuses {}, but leaves a twin open: {}",
                                          listed(gap.first), listed(gap.second)));
    }
  }

  void find_fatal() {
    const std::string libc = path_of_libc();
    for (const Need& need : kNeeds) {
      const Row& row = *rows_titled(need.title, {}).front();
      const auto kind =
          row.act == broker::Act::OpenFile ? broker::FdKind::None : broker::FdKind::File;
      const Clause* clause = clauses_of(row).find(static_cast<size_t>(kind),
                                                  {.path = libc, .protection = need.protection});
      if (clause == nullptr ||
          clause->verdict.action < (need.may_fail ? Action::Kill : Action::Deny))
        continue;
      const bool is_by_path = subject_of(row) == Subject::Path && clauses_of(row).has_conditions();
      warnings_.emplace(clause->rule,
                        fmt::format("this refuses {}{}, without which {}", need.title,
                                    is_by_path ? " of " + printable(libc) : "", need.consequence));
    }
  }

  const std::vector<Rule>& rules_;
  std::vector<Clauses> clauses_;
  Cases cases_;
  std::set<std::pair<size_t, std::string>> warnings_;  // With the position of the rule.
};

}  // namespace

std::vector<std::string> warnings_about(const Definition& definition) {
  return Review(definition.rules).warnings();
}

}  // namespace tandem::policies
