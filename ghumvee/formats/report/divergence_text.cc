#include "ghumvee/formats/report/divergence_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/text.h"

namespace tandem::report {
namespace {

using Lines = std::vector<std::string>;
using Column = std::vector<std::string>;

constexpr size_t kCellWidth = 40;
constexpr size_t kInputWidth = 60;
constexpr size_t kColumnsPerTable = 3;

struct ReasonWords {
  std::string_view name;
  std::string_view sentence;
};

constexpr auto kReasons = std::to_array<ReasonWords>({
    {"call", "the replicas made different calls"},
    {"arguments", "the replicas passed different arguments"},
    {"result", "the call had different results"},
    {"crash", "a replica crashed"},
    {"exit", "a replica ended on its own"},
    {"timeout", "a replica did not arrive in time"},
    {"violation", "a replica broke the monitor's rules"},
    {"shared-file", "the replicas wrote different bytes to a file that they have mapped"},
    {"heap", "the program has misused its heap"},
});
static_assert(kReasons.size() == static_cast<size_t>(Reason::Heap) + 1);

const ReasonWords& words_for(Reason reason) { return kReasons.at(static_cast<size_t>(reason)); }

std::string title_of(const broker::Row* row) {
  if (row == nullptr) return "(none)";
  return *row->operation == '\0' ? row->name : fmt::format("{} ({})", row->name, row->operation);
}

class Writer {
 public:
  explicit Writer(const Divergence& divergence)
      : divergence_(divergence), accounts_(divergence.accounts), comparison_(divergence) {
    const broker::Row* row = comparison_.row();
    lines_.push_back(summary_of(divergence));
    lines_.push_back(fmt::format("divergence{}: {}",
                                 row != nullptr ? fmt::format(" at {}", row->name) : "",
                                 words_for(divergence.reason).sentence));
    lines_.push_back(fmt::format(
        "  assessment {}, signature {}, {}", name_of(assess(divergence)), signature_of(divergence),
        divergence.count > 1 ? fmt::format("seen {} times", divergence.count) : "not seen before"));
    if (divergence.heap_error)
      std::ranges::move(divergence.heap_error->lines(), std::back_inserter(lines_));
    add_remarks();
    if (row != nullptr && divergence.reason != Reason::Timeout) add_tables();
    add_first_difference();
    add_backtraces();
    add_suspects();
    if (!divergence.may_be_race) return;
    lines_.emplace_back();
    lines_.emplace_back(
        "  A data race may be the cause, since tasks that share memory ran at the same time.");
    lines_.emplace_back(
        "  With --threads serial and --processes linked, the defaults, no race causes one.");
  }

  Lines take() { return std::move(lines_); }

 private:
  void add_remarks() {
    for (size_t index = 0; index < accounts_.size(); ++index) {
      const std::string remark = comparison_.remark(index);
      if (!remark.empty()) lines_.push_back(fmt::format("  {}: {}", heading(index), remark));
      if (const std::string& file = accounts_[index].core_file; !file.empty())
        lines_.push_back(fmt::format("  {}: left {}", heading(index), printable(file)));
    }
  }

  void add_tables() {
    std::vector<Column> columns;
    for (size_t index = 0; index < accounts_.size(); ++index) {
      Column& column = columns.emplace_back(comparison_.arguments(index, kCellWidth));
      column.insert(column.begin(), {heading(index), title_of(accounts_[index].row)});
    }
    for (std::span<const Column> rest = columns; !rest.empty();) {
      const size_t count = std::min(rest.size(), kColumnsPerTable);
      add_table(rest.first(count));
      rest = rest.subspan(count);
    }
  }

  void add_table(std::span<const Column> columns) {
    Lines table = labels(std::ranges::max(columns, {}, &Column::size).size());
    for (const Column& column : columns) {
      const size_t start = std::ranges::max(table, {}, &std::string::size).size() + 3;
      for (size_t line = 0; line < column.size(); ++line) {
        table[line].resize(start, ' ');
        table[line] += column[line];
      }
    }
    lines_.emplace_back();
    lines_.insert(lines_.end(), table.begin(), table.end());
  }

  // The lines on which the replicas differ are marked.
  [[nodiscard]] Lines labels(size_t height) const {
    const bool same_call = std::ranges::all_of(
        accounts_, [this](const Account& account) { return account.row == comparison_.row(); });
    Lines labels = {"", same_call ? "  call" : "> call"};
    for (size_t arg = 0; labels.size() < height; ++arg) {
      labels.push_back(
          fmt::format("{} argument {}", comparison_.differs(arg) ? '>' : ' ', arg + 1));
    }
    return labels;
  }

  void add_first_difference() {
    const auto difference = comparison_.first_difference();
    if (!difference) return;
    std::string place = fmt::format("argument {}", difference->argument);
    if (!difference->part.empty()) place += fmt::format(", {}", difference->part);
    if (difference->offset) place += fmt::format(", byte {}", *difference->offset);
    lines_.emplace_back();
    lines_.push_back("  first difference: " + place);
    for (const auto& [replica, text] : difference->values) {
      lines_.push_back(fmt::format("    {:<12}{}", role_of(replica), text));
    }
  }

  // Replicas that stand at the same place share one backtrace.
  void add_backtraces() {
    for (const Account& account : accounts_) {
      const auto& frames = account.backtrace;
      const Account& first = *std::ranges::find(accounts_, frames, &Account::backtrace);
      if (frames.empty() || &first != &account) continue;
      std::vector<std::string> roles;
      for (const Account& other : accounts_) {
        if (other.backtrace == frames) roles.push_back(role_of(other.replica));
      }
      lines_.emplace_back();
      lines_.push_back(fmt::format("  backtrace of {}:", fmt::join(roles, ", ")));
      for (const std::string& frame : frames) lines_.push_back("    " + printable(frame));
    }
  }

  void add_suspects() {
    if (divergence_.suspects.empty()) return;
    lines_.emplace_back();
    lines_.emplace_back("  latest inputs, the likeliest cause first:");
    for (const Suspect& suspect : divergence_.suspects) {
      lines_.push_back(fmt::format(
          "    descriptor {}{}, {} bytes{}", suspect.descriptor,
          suspect.peer ? " from " + suspect.peer->text() : "", suspect.bytes.size(),
          divergence_.shows_payloads
              ? ": " + quoted(suspect.bytes, {suspect.address_at.value_or(0), kInputWidth})
              : ""));
    }
  }

  [[nodiscard]] std::string role_of(int replica) const { return divergence_.role_of(replica); }

  [[nodiscard]] std::string heading(size_t index) const {
    return fmt::format("{} (pid {})", role_of(accounts_[index].replica), accounts_[index].pid);
  }

  const Divergence& divergence_;
  const std::vector<Account>& accounts_;
  Comparison comparison_;
  Lines lines_;
};

}  // namespace

std::string_view name_of(Reason reason) { return words_for(reason).name; }

std::vector<std::string> divergence_lines(const Divergence& divergence) {
  return Writer(divergence).take();
}

}  // namespace tandem::report
