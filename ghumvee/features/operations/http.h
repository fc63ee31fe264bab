// As much of HTTP as metrics need. Boost.Beast stays behind this header, since it is slow to
// compile.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tandem::operations {

inline constexpr size_t kMostHeaderBytes = 8192;

struct Page {
  unsigned status = 200;
  std::string body;
  std::string_view type = "text/plain; charset=utf-8";
};

// The response to what a client has sent, or nothing if its request is not whole yet.
std::optional<std::string> answer_http(std::string_view received,
                                       const std::function<Page(std::string_view path)>& page_at);

}  // namespace tandem::operations
