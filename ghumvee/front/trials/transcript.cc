#include "ghumvee/front/trials/transcript.h"

#include <fmt/core.h>

#include <span>

#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::trials {

Transcript::Lines Transcript::last_lines(std::string_view bytes) {
  constexpr size_t kMaxLines = 100;
  constexpr size_t kMaxLineBytes = 300;
  const std::vector<std::string_view> all = tracee::lines_of(bytes);
  const size_t left_out = all.size() - std::min(all.size(), kMaxLines);
  Lines lines;
  if (left_out != 0) lines.push_back(fmt::format("... {} more lines", left_out));
  for (const std::string_view line : std::span(all).subspan(left_out)) {
    lines.push_back(report::printable(line.substr(0, kMaxLineBytes)) +
                    (line.size() > kMaxLineBytes ? "..." : ""));
  }
  return lines;
}

std::string Transcript::as_text() const {
  std::string text;
  const auto add = [&](std::string_view heading, const Lines& lines) {
    if (!lines.empty()) text += fmt::format("    {}:\n", heading);
    for (const std::string& line : lines) text += fmt::format("    | {}\n", line);
  };
  add("replies", replies);
  add("standard output", output);
  add("standard error", errors);
  return text;
}

}  // namespace tandem::trials
