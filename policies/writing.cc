#include "policies/writing.h"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "policies/vocabulary.h"

namespace tandem::policies {
namespace {

constexpr size_t kColumns = 100;

std::string yaml_list(const std::string& key, const Names& names) {
  return wrap("[" + joined(names) + "]", key, std::string(key.size() + 1, ' '));
}

}  // namespace

std::string wrap(std::string_view text, std::string_view first, std::string_view rest) {
  std::string result;
  for (std::string_view prefix = first; !text.empty(); prefix = rest) {
    const size_t room = kColumns - prefix.size();
    size_t end = text.size() <= room ? text.size() : text.rfind(' ', room);
    if (end == std::string_view::npos) end = std::min(text.find(' '), text.size());
    result.append(prefix).append(text.substr(0, end)).push_back('\n');
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

std::string joined(const Names& names) { return fmt::to_string(fmt::join(names, ", ")); }

std::string yaml_text(std::string_view text) {
  YAML::Emitter emitter;
  // The emitter would leave DEL bare, and in quotes it escapes all that a terminal acts on.
  if (printable(text) != text) emitter << YAML::DoubleQuoted;
  emitter << std::string(text);
  return emitter.c_str();
}

std::string yaml_selection(const Names& calls, const Names& operations, broker::FdKinds kinds,
                           size_t indent) {
  const std::string margin(indent, ' ');
  std::string text = yaml_list(margin + "- calls: ", calls);
  if (!operations.empty()) text += yaml_list(margin + "  operations: ", operations);
  if (kinds != kAllKinds) text += yaml_list(margin + "  kinds: ", names_of(kinds));
  return text;
}

}  // namespace tandem::policies
