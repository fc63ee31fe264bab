// What --metrics serves: /metrics in Prometheus's text format, and /healthz.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ghumvee/features/operations/service.h"
#include "ghumvee/platform/loop/request_server.h"

namespace tandem::operations {

class MetricsServer {
 public:
  // Throws Error if it cannot listen.
  MetricsServer(Service& service, const config::Endpoint& endpoint);

 private:
  loop::RequestServer server_;
};

// As much of HTTP as metrics need. Boost.Beast stays behind this header, since it is slow to
// compile.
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
