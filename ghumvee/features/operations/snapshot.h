// How a service is doing, for `tandem status` and for metrics.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/features/operations/service.h"

namespace tandem::operations {

struct Snapshot {
  struct Replica {
    uint32_t index = 0;
    pid_t pid = 0;
    bool leads = false;
    // What it has yet to check: all of it, and the age of the oldest record.
    uint64_t lag_bytes = 0;
    uint32_t lag_ms = 0;
  };

  struct Observer {
    size_t number = 0;  // From 1.
    pid_t pid = 0;
    std::string program;
  };

  explicit Snapshot(const Service& service);

  std::vector<Replica> replicas;    // The leader is first.
  std::vector<Observer> observers;  // Those that are running.
  size_t processes = 0;
  size_t tasks = 0;
  std::array<uint64_t, broker::kRouteCount> calls{};  // By route, over all sets.
};

std::string_view name_of(Service::State state);

}  // namespace tandem::operations
