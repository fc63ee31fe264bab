#include "policies/writing.h"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <map>

namespace tandem::policies {
namespace {

constexpr size_t kColumns = 100;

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

std::string listed(const Rows& rows) {
  const std::vector<std::string> titles = titles_of(rows);
  std::map<std::string_view, Names> calls;
  for (const std::string_view title : titles) {
    const size_t space = std::min(title.find(' '), title.size());
    add_once(calls[title.substr(0, space)], title.substr(std::min(space + 1, title.size())));
  }
  std::string text;
  for (const auto& [call, operations] : calls) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", call);
    if (!operations.empty()) text += fmt::format(" ({})", joined(operations));
  }
  return text;
}

std::string yaml_comment(std::string_view text, const std::string& margin) {
  return wrap(text, margin + "# ", margin + "# ");
}

std::string yaml_list(const std::string& key, const Names& names) {
  return wrap("[" + joined(names) + "]", key, std::string(key.size() + 1, ' '));
}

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

std::string yaml_ruling(const Condition* condition, const Verdict& verdict) {
  std::string text;
  if (condition != nullptr && condition->subject == Subject::Path) {
    text = "    paths:\n";
    for (const std::string& pattern : condition->patterns)
      text += fmt::format("      - {}\n", yaml_text(pattern));
  } else if (condition != nullptr) {
    for (const auto& [key, names] : condition->keys())
      text += yaml_list(fmt::format("    {}: ", key), names);
  }
  text += fmt::format("    route: {}\n", name_of(verdict.action));
  if (verdict.action != Action::Deny) return text;
  return text + fmt::format("    errno: {}\n", errno_names()[verdict.error - 1]);
}

}  // namespace tandem::policies
