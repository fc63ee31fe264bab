// Readings of YAML that the parts of a scenario share. Each throws policies::BadInput.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "policies/values.h"

namespace tandem::redteam {

namespace yaml = policies::yaml;
using policies::Names;
using yaml::Node;

// The one child of `map` whose key is among `keys`, and the position of that key.
inline std::pair<const Node&, size_t> one_key_of(const Node& map, const Names& keys) {
  const auto is_there = [&](std::string_view key) { return map.find(key) != nullptr; };
  if (std::ranges::count_if(keys, is_there) != 1)
    map.fail("expected exactly one of " + policies::one_of(keys));
  const auto key = std::ranges::find_if(keys, is_there);
  return {map.at(*key), key - keys.begin()};
}

// Unless `are_allowed`, the map must have none of `keys`, which go only with `companion`.
inline void allow_only_if(bool are_allowed, const Node& map, const Names& keys,
                          const std::string& companion) {
  for (const std::string_view key : keys) {
    if (const Node* node = map.find(key); node != nullptr && !are_allowed)
      node->fail(policies::in_quotes(key) + " goes only with " + companion);
  }
}

inline std::string filled_text(const Node& node) {
  if (node.text().empty()) node.mismatch("some text");
  return node.scalar;
}

inline std::string optional_text(const Node& map, std::string_view key) {
  const Node* node = map.find(key);
  return node != nullptr ? filled_text(*node) : "";
}

inline std::vector<std::string> read_words(const Node& node) {
  std::vector<std::string> words;
  for (const Node& word : node.one_or_more()) words.push_back(word.text());
  return words;
}

}  // namespace tandem::redteam
