#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ghumvee/formats/recording/call_text.h"
#include "ghumvee/formats/recording/diff.h"
#include "ghumvee/formats/report/text.h"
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

std::string lines_of(char mark, const std::vector<DiffCall>& calls, uint64_t size) {
  std::string text;
  for (const DiffCall& call : calls)
    text += fmt::format("{}{:>7} {}\n", mark, call.record, call.text);
  if (size > calls.size())
    text += fmt::format("{}        and {} more\n", mark, size - calls.size());
  return text;
}

nlohmann::ordered_json list_of(const std::vector<DiffCall>& calls) {
  auto list = nlohmann::ordered_json::array();
  for (const DiffCall& call : calls)
    list.push_back({{"record", call.record}, {"call", call.call.row->name}, {"text", call.text}});
  return list;
}

}  // namespace

std::string diff_text(const Diff& diff, const std::array<std::string, 2>& paths) {
  std::string text;
  if (!diff.hunks.empty())
    text =
        fmt::format("--- {}\n+++ {}\n", report::printable(paths[0]), report::printable(paths[1]));
  for (const Hunk& hunk : diff.hunks) {
    text += fmt::format("@@ task {} @@\n", hunk.task) + lines_of(' ', hunk.context, 0) +
            lines_of('-', hunk.sides[0], hunk.sizes[0]) +
            lines_of('+', hunk.sides[1], hunk.sizes[1]);
  }
  text += fmt::format("tasks: {}, equal calls: {}, differences: {}", diff.tasks, diff.equal_calls,
                      diff.hunk_count);
  if (diff.hunk_count > diff.hunks.size())
    text += fmt::format(" (the first {} are shown)", diff.hunks.size());
  return text + '\n';
}

std::string diff_json(const Diff& diff) {
  nlohmann::ordered_json object{{"schema", 1},
                                {"tasks", diff.tasks},
                                {"equal_calls", diff.equal_calls},
                                {"difference_count", diff.hunk_count},
                                {"differences", nlohmann::ordered_json::array()}};
  for (const Hunk& hunk : diff.hunks) {
    object["differences"].push_back({{"task", hunk.task},
                                     {"context", list_of(hunk.context)},
                                     {"first", list_of(hunk.sides[0])},
                                     {"first_count", hunk.sizes[0]},
                                     {"second", list_of(hunk.sides[1])},
                                     {"second_count", hunk.sizes[1]}});
  }
  return object.dump() + '\n';
}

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
