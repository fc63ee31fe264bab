// What a program has said in one run, kept to explain an unexpected result.
#pragma once

#include <string>
#include <vector>

namespace tandem::trials {

struct Transcript {
  using Lines = std::vector<std::string>;

  // The end of `bytes`, in printable ASCII.
  static Lines last_lines(std::string_view bytes);

  bool operator==(const Transcript&) const = default;
  // Indented, with a heading for each part that is not empty.
  [[nodiscard]] std::string as_text() const;

  Lines replies;  // Of a server.
  Lines output;
  Lines errors;  // With tandem's report.
};

}  // namespace tandem::trials
