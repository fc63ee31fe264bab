// Turns what replicas supply into plain ASCII, which no terminal or log reader interprets.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace tandem::report {

// Escapes every byte that is not printable ASCII.
std::string printable(std::string_view text);

// Where an excerpt looks, and about how many columns it may take.
struct Focus {
  size_t index = 0;
  size_t width = 0;
};

struct Brackets {
  std::string_view open;
  std::string_view separator;
  std::string_view close;
};

// The items round the focus, with "..." for those left out. Only a few items are ever rendered.
std::string excerpt(size_t count, Focus focus, Brackets brackets,
                    const std::function<std::string(size_t)>& item);

// An excerpt of bytes as a C string.
std::string quoted(std::string_view bytes, Focus focus);

}  // namespace tandem::report
