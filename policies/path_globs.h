// Patterns for paths, as one automaton. That also tells how several sets of them overlap.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::policies {

// `*`, `?` and `[...]` match within one name, and `**` stands for any number of names.
class PathGlobs {
 public:
  // What is left of the patterns after the start of a path.
  struct Cursor {
    void advance(std::string_view text);
    // The patterns that end here, each as a number of its own.
    [[nodiscard]] std::vector<uint32_t> matches() const;
    auto operator<=>(const Cursor&) const = default;

    const PathGlobs* globs;
    std::vector<uint32_t> steps;
  };

  // `pattern` starts with a slash. Throws std::invalid_argument with the cause if it is malformed.
  void add(std::string_view pattern);

  [[nodiscard]] Cursor after(std::string_view path) const;
  [[nodiscard]] bool match(std::string_view path) const { return !after(path).matches().empty(); }
  bool operator==(const PathGlobs&) const = default;

  // An example for each combination of patterns that can match what the cursors have read, or a
  // path below that. Each is empty or starts with a slash. Null if there are too many to try.
  static std::optional<std::vector<std::string>> endings(const std::vector<Cursor>& cursors);

 private:
  using Bytes = std::bitset<256>;

  struct Step {
    Bytes bytes;  // Only the step that ends a pattern takes none.
    bool repeats = false;
    uint8_t skips = 0;  // So many steps, from this one on, may be left out.

    bool operator==(const Step&) const = default;
  };

  void add_name(std::string_view name);
  void enter(uint32_t step, std::vector<uint32_t>& steps) const;
  static std::string distinct_bytes(const std::vector<Cursor>& cursors);

  std::vector<Step> steps_;
  std::vector<uint32_t> starts_;
};

}  // namespace tandem::policies
