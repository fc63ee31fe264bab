// The keys `paths`, `families`, `types` and `protection` of a rule.
#include <fmt/core.h>

#include <climits>

#include "policies/condition.h"
#include "policies/path_names.h"
#include "policies/values.h"

namespace tandem::policies {
namespace {

using yaml::Node;

// A file is judged by its one plain path, which such a pattern could never match.
void expect_plain_path(const std::string& pattern) {
  const auto has = [ended = pattern + '/'](const char* part) {
    return ended.find(part) != std::string::npos;
  };
  const auto has_bare = [&pattern](const char* part) {
    const size_t at = pattern.find(part);
    return at != std::string::npos && pattern[at - 1] != '\\';
  };
  if (!pattern.starts_with('/')) throw std::invalid_argument("it must start with '/' or '**/'");
  if (pattern.size() >= PATH_MAX || pattern.find('\0') != std::string::npos)
    throw std::invalid_argument("no path is so long or holds a NUL");
  if (pattern == "/") return;
  if (has_bare(" /") || has_bare(",/") || has_bare("{")) {
    throw std::invalid_argument(
        "it looks like several; write [/a, /b], or put a backslash before the ' ', ',' or '{'");
  }
  if (pattern.ends_with('/'))
    throw std::invalid_argument("it ends with '/'; add '**' for a folder with all that it holds");
  if (has("//") || has("/./") || has("/../"))
    throw std::invalid_argument("write it without '//', '.' and '..'");
}

void add_pattern(Condition& condition, const Node& node) {
  const std::string& text = condition.patterns.emplace_back(node.text("a pattern for paths"));
  const std::string pattern = text.starts_with("**") ? '/' + text : text;
  try {
    expect_plain_path(pattern);
    condition.paths.add(pattern);
    if (const std::string real = with_links_followed(pattern); real != pattern)
      condition.paths.add(real);
  } catch (const std::invalid_argument& error) {
    node.fail(fmt::format("{} is no pattern for paths: {}", in_quotes(text), error.what()));
  }
}

std::vector<int> read_constants(std::span<const Node> names, std::string_view what,
                                const Constants& known) {
  std::vector<int> values;
  for (const Node& name : names)
    values.push_back(known[yaml::choice(name, what, known.names())].value);
  return values;
}

}  // namespace

std::shared_ptr<const Condition> read_condition(const Node& rule) {
  Condition condition;
  const auto values_of = [&](std::string_view key, Subject subject) -> std::span<const Node> {
    const Node* node = rule.find(key);
    if (node == nullptr) return {};
    if (condition.subject != Subject::None && condition.subject != subject) {
      node->fail(fmt::format("no call has both '{}' and '{}'; give each a rule of its own",
                             condition.keys().front().first, key));
    }
    condition.subject = subject;
    return node->one_or_more();
  };
  for (const Node& pattern : values_of("paths", Subject::Path)) add_pattern(condition, pattern);
  condition.families =
      read_constants(values_of("families", Subject::Socket), "socket family", socket_families());
  condition.types =
      read_constants(values_of("types", Subject::Socket), "socket type", socket_types());
  for (const int bit :
       read_constants(values_of("protection", Subject::Protection), "protection", protections()))
    condition.protection |= bit;
  if (condition.subject == Subject::None) return nullptr;
  return std::make_shared<const Condition>(std::move(condition));
}

}  // namespace tandem::policies
