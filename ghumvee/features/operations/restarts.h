// The back-off and the rate limit of restarts. Each restart gives an attacker another guess.
#pragma once

#include <chrono>
#include <deque>
#include <optional>

#include "ghumvee/formats/config/run_options.h"

namespace tandem::operations {

class Restarts {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Restarts(const config::RestartOptions& options) : options_(options) {}

  // Books a restart for a stop at `now`. Returns the wait before it, or nothing at the limit.
  std::optional<std::chrono::milliseconds> book(Clock::time_point now, bool is_by_client);

 private:
  config::RestartOptions options_;
  std::deque<Clock::time_point> recent_;
};

}  // namespace tandem::operations
