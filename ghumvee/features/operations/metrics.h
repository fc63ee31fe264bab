// What --metrics serves: /metrics in Prometheus's text format, and /healthz.
#pragma once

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

}  // namespace tandem::operations
