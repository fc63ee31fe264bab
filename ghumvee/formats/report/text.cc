#include "ghumvee/formats/report/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

namespace tandem::report {
namespace {

std::string escaped(char byte) {
  switch (byte) {
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    default: break;
  }
  if (byte >= ' ' && byte <= '~') return {byte};
  return fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (const char byte : text) result += escaped(byte);
  return result;
}

std::string excerpt(size_t count, Focus focus, Brackets brackets,
                    const std::function<std::string(size_t)>& item) {
  size_t first = count == 0 ? 0 : std::min(focus.index, count - 1);
  size_t end = std::min(first + 1, count);
  size_t used = count == 0 ? 0 : item(first).size();
  const auto fits = [&](size_t index, size_t limit) {
    const size_t cost = item(index).size() + brackets.separator.size();
    if (used + cost > limit) return false;
    used += cost;
    return true;
  };
  // A little of what leads up to the focus, then what follows it, then more of what came before.
  while (first > 0 && fits(first - 1, focus.width / 2)) --first;
  while (end < count && fits(end, focus.width)) ++end;
  while (end == count && first > 0 && fits(first - 1, focus.width)) --first;

  std::string text = first > 0 ? "..." : "";
  text += brackets.open;
  for (size_t index = first; index < end; ++index) {
    if (index > first) text += brackets.separator;
    text += item(index);
  }
  text += brackets.close;
  return end < count ? text + "..." : text;
}

std::string quoted(std::string_view bytes, Focus focus) {
  return excerpt(bytes.size(), focus, {"\"", "", "\""}, [bytes](size_t index) {
    const char byte = bytes[index];
    return byte == '"' || byte == '\\' ? std::string{'\\', byte} : escaped(byte);
  });
}

}  // namespace tandem::report
