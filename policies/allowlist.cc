#include "policies/allowlist.h"

#include <algorithm>
#include <set>
#include <utility>

#include "policies/show.h"
#include "policies/vocabulary.h"
#include "policies/writing.h"

namespace tandem::policies {
namespace {

using broker::Class;
using broker::Row;

// Whether a run makes these depends on its signals, its timing and its allocator, and on how it
// ends.
bool is_vital(const Row& row) {
  static const Names kVital{
      // Ending, also by abort.
      "exit", "exit_group", "getpid", "gettid", "tgkill", "rt_sigaction", "rt_sigprocmask",
      // Going on after a signal, and waiting for another thread.
      "rt_sigreturn", "futex", "sched_yield",
      // Managing memory.
      "brk", "mmap", "mremap", "munmap", "mprotect"};
  const bool advises = row.act == broker::Act::AdviseOnMemory && row.call_class == Class::Advice;
  // Natively the last two sorts are no calls, and so programs do not expect them to fail.
  return position_in(kVital, row.name) || advises || row.is(broker::Trait::InVdso) ||
         !is_kernels(row);
}

bool kills(const Clause& clause) { return clause.verdict.action == Action::Kill; }

Clauses denying_the_rest(Clauses clauses) {
  for (Clause& clause : clauses) {
    if (!kills(clause)) clause.verdict = {Action::Deny, EPERM};
  }
  return clauses;
}

// A line must not break between a call and its operation.
std::string exceptions(std::string_view comment, const Rows& rows) {
  constexpr size_t kColumns = 100;
  const std::string margin(5, ' ');
  std::string text = rows.empty() ? "" : yaml_comment(comment, margin + ' ');
  std::string line;
  for (const std::string& title : titles_of(rows)) {
    if (margin.size() + line.size() + title.size() + 2 > kColumns)
      text += margin + std::exchange(line, "") + '\n';
    line += ' ' + title + ',';
  }
  return line.empty() ? text : text + margin + line + '\n';
}

}  // namespace

std::string allowlist_rules(const Profile& profile, const Policy& base) {
  std::set<std::string> titles;
  for (const auto& [row, usage] : profile.usage) titles.insert(title_of(*row));
  Rows seen;
  Rows vital;
  std::map<const Row*, std::vector<Clauses>> fatal;
  for (const Row& row : broker::rows()) {
    if (row.runs == broker::Runs::Never) continue;
    const std::span<const Clauses> clauses = base.clauses_of(row);
    if (titles.contains(title_of(row))) {
      seen.push_back(&row);
    } else if (is_vital(row)) {
      vital.push_back(&row);
    } else if (!clauses.empty() && std::ranges::any_of(clauses.front(), kills)) {
      fatal[&row] = {denying_the_rest(clauses.front())};
    }
  }
  std::string text =
      yaml_comment("The exceptions keep the routes and conditions that they inherit.", "  ") +
      yaml_list("  - classes: ", class_names()) + "    route: deny\n    except: [\n" +
      exceptions("The runs made these.", seen) +
      exceptions("Any program may need these in order to go on or to end.", vital) + "      ]\n";
  if (fatal.empty()) return text;
  return text + yaml_comment("Where the base policy kills, so does this.", "  ") +
         yaml_rules(fatal);
}

}  // namespace tandem::policies
