// What is wrong with a file or a flag, and the words for saying so.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::policies {

struct Location {
  std::string source;  // A file, a preset or a flag. It may be empty.
  int line = 0;        // From 1, or 0 for the whole source.

  // "source:line".
  [[nodiscard]] std::string text() const;
};

// Reads "source:line: cause".
class BadInput : public std::runtime_error {
 public:
  BadInput(const Location& where, std::string_view cause);
};

using Names = std::vector<std::string_view>;

std::optional<size_t> position_in(const Names& names, std::string_view name);

// Appends `name`, unless it is empty or there already.
void add_once(Names& names, std::string_view name);

// Text from outside on one line, with everything escaped that a terminal could act on.
std::string printable(std::string_view text);

// The same in quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);

// "a, b or c".
std::string one_of(const Names& names);

// "unknown <what> 'word'", then the nearest of `known`, or else all of them if they are few.
std::string unknown(std::string_view what, std::string_view word, const Names& known);

// The position of `word` in `known`. If it has none, this throws the message above.
size_t expect_known(std::string_view what, std::string_view word, const Names& known,
                    const Location& where);

}  // namespace tandem::policies
