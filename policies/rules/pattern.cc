#include "policies/rules/pattern.h"

#include <algorithm>

namespace tandem::rules {
namespace {

using broker::Kind;

template <typename Number>
bool number_passes(const Test& test, uint64_t argument) {
  const auto value = static_cast<Number>(argument);
  const auto wanted = static_cast<Number>(test.number);
  switch (test.is) {
    case Test::Is::Less: return value < wanted;
    case Test::Is::AtMost: return value <= wanted;
    case Test::Is::Greater: return value > wanted;
    case Test::Is::AtLeast: return value >= wanted;
    case Test::Is::Having: return (value & wanted) == wanted;
    default: return value == wanted;
  }
}

bool text_passes(const Glob& glob, const Call& call, size_t arg) {
  const Kind kind = call.row->args[arg].kind;
  if (kind == Kind::Fd) {
    return glob.matches(call.path_of ? call.path_of(static_cast<int>(call.arguments[arg])) : "");
  }
  const Piece* piece = call.input_of(arg);
  if (piece == nullptr || piece->faulted) return false;
  std::string_view text = piece->bytes;
  if (kind == Kind::String && text.ends_with('\0')) text.remove_suffix(1);
  return glob.matches(text);
}

bool holds(const Condition& condition, const Call& call) {
  const uint64_t argument = call.arguments[condition.arg];
  const auto passes = [&](const Test& test) {
    if (test.is == Test::Is::Like) return text_passes(test.glob, call, condition.arg);
    return is_wide(call.row->args[condition.arg].kind) ? number_passes<uint64_t>(test, argument)
                                                       : number_passes<int32_t>(test, argument);
  };
  return std::ranges::any_of(condition.any_of, passes) != condition.is_negated;
}

}  // namespace

std::string Glob::text() const {
  std::string bytes;
  for (const int16_t part : parts_)
    bytes += part == kAnyBytes ? '*' : part == kAnyByte ? '?' : static_cast<char>(part);
  return bytes;
}

// Only the latest star is ever tried again, so the time is at most the product of the lengths.
bool Glob::matches(std::string_view text) const {
  size_t part = 0;
  size_t after_star = 0;
  size_t star_end = 0;
  for (size_t at = 0; at < text.size();) {
    const bool has_part = part < parts_.size();
    if (has_part && parts_[part] == kAnyBytes) {
      after_star = ++part;
      star_end = at;
      if (part == parts_.size()) return true;
    } else if (has_part &&
               (parts_[part] == kAnyByte || parts_[part] == static_cast<unsigned char>(text[at]))) {
      ++part;
      ++at;
    } else if (after_star != 0) {
      part = after_star;
      at = ++star_end;
    } else {
      return false;
    }
  }
  while (part < parts_.size() && parts_[part] == kAnyBytes) ++part;
  return part == parts_.size();
}

bool Pattern::matches(const Call& call) const {
  return rows[broker::index_of(*call.row)] &&
         std::ranges::all_of(
             conditions, [&call](const Condition& condition) { return holds(condition, call); });
}

bool Pattern::asks_for_path() const {
  return std::ranges::any_of(conditions, [this](const Condition& condition) {
    return std::ranges::count(condition.any_of, Test::Is::Like, &Test::is) != 0 &&
           std::ranges::any_of(broker::rows(), [&](const broker::Row& row) {
             return rows[index_of(row)] && row.args[condition.arg].kind == Kind::Fd;
           });
  });
}

// Bytes that may differ may also differ in their number.
uint8_t Pattern::ignored_in(const broker::Row& row) const {
  uint8_t ignored = loose;
  for (size_t arg = 0; arg < broker::kMaxArgs; ++arg) {
    const uint8_t count = row.args[arg].count_arg;
    if ((loose >> arg & 1U) != 0 && count != broker::kNoArg) ignored |= 1U << count;
  }
  return ignored;
}

bool is_wide(Kind kind) { return kind != Kind::Int && kind != Kind::Fd && kind != Kind::Pid; }

}  // namespace tandem::rules
