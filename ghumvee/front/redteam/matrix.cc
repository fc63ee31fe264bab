#include "ghumvee/front/redteam/matrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ghumvee/formats/report/text.h"

namespace tandem::redteam {
namespace {

using report::printable;
using Line = std::vector<std::string>;

std::string summary_of(const Result& result) {
  if (result.grade != Grade::Detected) return std::string(name_of(result.grade));
  return fmt::format("detected after {} call{}", result.calls, result.calls == 1 ? "" : "s");
}

std::string complaint_of(const Cell& cell) {
  return fmt::format("{}, expected {} ({})", summary_of(cell.result), name_of(cell.expected),
                     printable(cell.result.detail));
}

std::string aligned(const std::vector<Line>& lines) {
  std::vector<size_t> widths(lines.front().size());
  for (const Line& line : lines) {
    for (size_t at = 0; at < line.size(); ++at) widths[at] = std::max(widths[at], line[at].size());
  }
  std::string text;
  for (const Line& line : lines) {
    for (size_t at = 0; at + 1 < line.size(); ++at)
      text += fmt::format("{:{}}  ", line[at], widths[at]);
    text += line.back() + '\n';
  }
  return text;
}

// For text that is printable already.
std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

std::string xml_attribute(std::string_view text) { return '"' + xml_text(text) + '"'; }

std::string junit_case(const Scenario& scenario, const Cell& cell) {
  std::string body;
  if (cell.result.grade == Grade::Skipped) {
    body = fmt::format("<skipped message={}/>", xml_attribute(printable(cell.result.detail)));
  } else if (cell.is_unexpected()) {
    body = fmt::format("<failure message={}>{}</failure>", xml_attribute(complaint_of(cell)),
                       xml_text(cell.result.transcript.as_text()));
  }
  return fmt::format(
      "  <testcase classname={} name={} time=\"{:.3f}\">{}<system-out>{}</system-out></testcase>\n",
      xml_attribute(printable(cell.policy)), xml_attribute(scenario.name), cell.result.time.count(),
      body, summary_of(cell.result));
}

}  // namespace

// Prevented is as good as an expected Detected: followers sometimes catch a relaxed leader in time.
bool Cell::is_unexpected() const {
  const bool is_early = expected == Grade::Detected && result.grade == Grade::Prevented;
  return result.grade != expected && result.grade != Grade::Skipped && !is_early;
}

size_t Matrix::unexpected() const {
  size_t count = 0;
  for (const Row& row : rows) count += std::ranges::count_if(row.cells, &Cell::is_unexpected);
  return count;
}

std::string as_text(const Matrix& matrix) {
  std::vector<Line> lines{{"scenario"}};
  for (const std::string& policy : matrix.policies) lines.front().push_back(printable(policy));
  std::string notes;
  for (const Row& row : matrix.rows) {
    const std::string& name = row.scenario->name;
    Line& line = lines.emplace_back(Line{name});
    Transcript shown;
    for (const Cell& cell : row.cells) {
      line.push_back(summary_of(cell.result) + (cell.result.evicted ? ", evicted" : "") +
                     (cell.is_unexpected() ? " (!)" : ""));
      if (!cell.is_unexpected()) continue;
      notes += fmt::format("(!) {}, {}: {}\n", name, printable(cell.policy), complaint_of(cell));
      // A failed native run stands in every cell of its row.
      if (cell.result.transcript != shown) notes += cell.result.transcript.as_text();
      shown = cell.result.transcript;
    }
    if (const Result& first = row.cells.front().result; first.grade == Grade::Skipped)
      notes += fmt::format("{} is skipped: {}\n", name, printable(first.detail));
  }
  return fmt::format("{}\n{}scenarios: {}, protection keys: {}, unexpected results: {}\n",
                     aligned(lines), notes, matrix.rows.size(), matrix.has_keys ? "on" : "off",
                     matrix.unexpected());
}

std::string as_json(const Matrix& matrix) {
  using Json = nlohmann::ordered_json;
  Json scenarios = Json::array();
  for (const Row& row : matrix.rows) {
    Json results = Json::array();
    for (const Cell& cell : row.cells) {
      results.push_back({{"policy", printable(cell.policy)},
                         {"result", name_of(cell.result.grade)},
                         {"calls", cell.result.calls},
                         {"expected", name_of(cell.expected)},
                         {"unexpected", cell.is_unexpected()},
                         {"detail", printable(cell.result.detail)}});
      if (cell.result.evicted) results.back()["evicted"] = *cell.result.evicted;
      if (!cell.result.assessment.empty()) {
        results.back().update(
            {{"assessment", cell.result.assessment}, {"signature", cell.result.signature}});
      }
      if (!cell.is_unexpected()) continue;
      const Transcript& said = cell.result.transcript;
      results.back().update(
          {{"replies", said.replies}, {"output", said.output}, {"errors", said.errors}});
    }
    scenarios.push_back({{"name", row.scenario->name},
                         {"description", printable(row.scenario->description)},
                         {"guard", row.scenario->guard},
                         {"results", results}});
  }
  const Json document{{"schema", 1},
                      {"protection_keys", matrix.has_keys},
                      {"unexpected", matrix.unexpected()},
                      {"scenarios", scenarios}};
  return document.dump(2) + '\n';
}

std::string as_junit(const Matrix& matrix) {
  std::string cases;
  size_t skipped = 0;
  for (const Row& row : matrix.rows) {
    for (const Cell& cell : row.cells) {
      cases += junit_case(*row.scenario, cell);
      if (cell.result.grade == Grade::Skipped) ++skipped;
    }
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuite name=\"tandem redteam\" tests=\"{}\" failures=\"{}\" skipped=\"{}\">\n"
      "{}</testsuite>\n",
      matrix.rows.size() * matrix.policies.size(), matrix.unexpected(), skipped, cases);
}

}  // namespace tandem::redteam
