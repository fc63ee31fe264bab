// The one strict YAML reader, for policies and configs alike. Everything here throws BadInput.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policies/bad_input.h"

namespace tandem::policies::yaml {

// A value that knows where it was written. Aliases and merge keys are already expanded.
struct Node {
  enum class Type : uint8_t { Null, Scalar, List, Map };

  Type type = Type::Null;
  std::string scalar{};
  std::vector<Node> children{};
  std::string key{};  // Of a map's child.
  std::shared_ptr<const std::string> source{};
  int line = 0;  // Of the key, for a map's child.

  [[nodiscard]] Location where() const { return {*source, line}; }
  [[noreturn]] void fail(std::string_view cause) const;
  // "<key> must be <wanted>, not <what this is>".
  [[noreturn]] void mismatch(std::string_view wanted) const;

  // This must be a map with no other keys.
  void expect_keys(const Names& known) const;
  [[nodiscard]] const Node* find(std::string_view wanted_key) const;
  [[nodiscard]] const Node& at(std::string_view required_key) const;

  [[nodiscard]] const std::string& text(std::string_view wanted = "text") const;
  [[nodiscard]] std::span<const Node> list(std::string_view wanted = "a list") const;
  // A list that is not empty, or a single scalar that stands for a list of one.
  [[nodiscard]] std::span<const Node> one_or_more() const;
};

Node parse(std::string_view text, const std::string& source);

// A file that cannot be read is blamed on `named_at`, where its name was written.
Node parse_file(const std::string& path, const Location& named_at = {});

// A value from elsewhere, such as a flag, so that the same code can check it.
Node scalar(std::string text, const std::string& source);

}  // namespace tandem::policies::yaml
