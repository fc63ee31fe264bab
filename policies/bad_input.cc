#include "policies/bad_input.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace tandem::policies {
namespace {

constexpr size_t kLongestQuote = 80;
constexpr size_t kMostListed = 30;

std::string folded(std::string_view word) {
  std::string result(word);
  for (char& c : result) {
    c = c == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return result;
}

// Counts insertions, deletions, substitutions and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const size_t substitution = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, substitution});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

// The known name that is most like `word`, or empty if none is near. A name that holds the whole
// word, as newfstatat holds fstatat, counts as half as far away.
std::string_view nearest(std::string_view word, const Names& known) {
  if (word.size() > kLongestQuote) return {};
  const std::string wanted = folded(word);
  std::string_view best;
  size_t best_distance = SIZE_MAX;
  for (const std::string_view name : known) {
    const std::string candidate = folded(name);
    const size_t edits = edit_distance(wanted, candidate);
    const bool holds_word = wanted.size() >= 4 && candidate.find(wanted) != std::string::npos;
    if (!holds_word && edits > (wanted.size() + 1) / 3) continue;
    const size_t distance = holds_word ? edits : 2 * edits;
    if (distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::string message(const Location& where, std::string_view cause) {
  return where.source.empty() ? std::string(cause) : fmt::format("{}: {}", where.text(), cause);
}

}  // namespace

std::string Location::text() const {
  return line == 0 ? printable(source) : fmt::format("{}:{}", printable(source), line);
}

BadInput::BadInput(const Location& where, std::string_view cause)
    : std::runtime_error(message(where, cause)) {}

std::optional<size_t> position_in(const Names& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<size_t>(found - names.begin());
}

void add_once(Names& names, std::string_view name) {
  if (!name.empty() && !position_in(names, name)) names.push_back(name);
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c >= ' ' && c <= '~') {
      result += c;
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return result;
}

std::string in_quotes(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, kLongestQuote)),
                     text.size() > kLongestQuote ? "..." : "");
}

std::string one_of(const Names& names) {
  std::string result;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) result += i + 1 == names.size() ? " or " : ", ";
    result += names[i];
  }
  return result;
}

std::string unknown(std::string_view what, std::string_view word, const Names& known) {
  std::string text = fmt::format("unknown {} {}", what, in_quotes(word));
  if (const std::string_view guess = nearest(word, known); !guess.empty()) {
    text += fmt::format("; did you mean '{}'?", guess);
  } else if (!known.empty() && known.size() <= kMostListed) {
    text += fmt::format("; expected {}", one_of(known));
  }
  return text;
}

size_t expect_known(std::string_view what, std::string_view word, const Names& known,
                    const Location& where) {
  if (const auto position = position_in(known, word)) return *position;
  throw BadInput(where, unknown(what, word, known));
}

}  // namespace tandem::policies
