// Which calls a step of a rule is about.
#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

#include "broker/call_table.h"
#include "policies/rules/call.h"

namespace tandem::rules {

using Rows = std::bitset<broker::kMaxRows>;

// `*` stands for any bytes, and `?` for one.
class Glob {
 public:
  void add_byte(char byte) { parts_.push_back(static_cast<unsigned char>(byte)); }
  void add_wildcard(char wildcard) { parts_.push_back(wildcard == '*' ? kAnyBytes : kAnyByte); }

  [[nodiscard]] bool matches(std::string_view text) const;
  // For messages: a wildcard looks like the byte that spells it.
  [[nodiscard]] std::string text() const;

 private:
  static constexpr int16_t kAnyByte = -1;
  static constexpr int16_t kAnyBytes = -2;

  std::vector<int16_t> parts_;
};

struct Test {
  enum class Is : uint8_t { Equal, Less, AtMost, Greater, AtLeast, Having, Like };

  Is is = Is::Equal;
  int64_t number = 0;
  Glob glob{};  // For Like: a path, a payload, or the path of a descriptor.
};

// On one argument.
struct Condition {
  uint8_t arg = 0;
  bool is_negated = false;
  std::vector<Test> any_of{};
};

struct Pattern {
  [[nodiscard]] bool matches(const Call& call) const;
  [[nodiscard]] bool asks_for_path() const;  // Of a descriptor.
  // One bit for each argument in which two calls on this row may differ.
  [[nodiscard]] uint8_t ignored_in(const broker::Row& row) const;

  Rows rows;
  std::vector<Condition> conditions;
  uint8_t loose = 0;  // One bit for each `~`.
};

// Whether the kernel reads all 64 bits of such an argument.
bool is_wide(broker::Kind kind);

}  // namespace tandem::rules
