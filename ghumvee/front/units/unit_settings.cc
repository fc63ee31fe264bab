#include "ghumvee/front/units/unit_settings.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <iterator>
#include <sstream>
#include <utility>

namespace tandem::units {
namespace {

// Without comments, and joined where one ends in a backslash that is not itself escaped.
std::vector<std::string> logical_lines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> lines(1);
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with('\r')) line.pop_back();
    const std::string bare = boost::trim_copy(line);
    if (bare.starts_with('#') || bare.starts_with(';')) continue;
    const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    const bool goes_on = backslashes % 2 == 1;
    if (goes_on) line.back() = ' ';
    lines.back() += line;
    if (!goes_on) lines.emplace_back();
  }
  return lines;
}

}  // namespace

std::vector<std::string> words_of(const std::string& value) {
  std::istringstream stream(value);
  return {std::istream_iterator<std::string>(stream), {}};
}

void UnitSettings::read(std::string_view text) {
  bool is_in_service = false;
  for (std::string& line : logical_lines(text)) {
    boost::trim(line);
    if (line.starts_with('[')) is_in_service = line == "[Service]";
    const size_t sign = line.find('=');
    if (!is_in_service || sign == std::string::npos) continue;
    assignments_[boost::trim_copy(line.substr(0, sign))].push_back(
        boost::trim_copy(line.substr(sign + 1)));
  }
}

std::vector<std::string> UnitSettings::assignments(const std::string& key) const {
  const auto found = assignments_.find(key);
  return found == assignments_.end() ? std::vector<std::string>{} : found->second;
}

std::string UnitSettings::value(const std::string& key) const {
  const std::vector<std::string> all = assignments(key);
  return all.empty() ? "" : all.back();
}

std::vector<std::string> UnitSettings::values(const std::string& key) const {
  const std::vector<std::string> all = assignments(key);
  return {std::find(all.rbegin(), all.rend(), "").base(), all.end()};
}

// The first list says what goes for the words that no list names.
bool UnitSettings::allows(const std::string& key, std::string_view word,
                          bool is_open_when_empty) const {
  bool is_allowed = true;
  bool is_first = true;
  for (const std::string& list : assignments(key)) {
    const bool is_inverted = list.starts_with('~');
    const std::vector<std::string> words = words_of(list.substr(is_inverted ? 1 : 0));
    const bool is_named =
        std::ranges::any_of(words, [word](const auto& each) { return boost::iequals(each, word); });
    if (words.empty()) {
      is_first = is_allowed = is_inverted || is_open_when_empty;
    } else if (std::exchange(is_first, false) || is_named) {
      is_allowed = is_named != is_inverted;
    }
  }
  return is_allowed;
}

}  // namespace tandem::units
