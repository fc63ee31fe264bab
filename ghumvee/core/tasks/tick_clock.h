// Relates the timestamp counter, which IP-MON keeps time by, to real time.
#pragma once

#include <chrono>
#include <optional>

#include "broker/domain_state.h"

namespace tandem::tasks {

class TickClock {
 public:
  static uint64_t ticks() { return __builtin_ia32_rdtsc(); }

  // Measured from construction until now.
  [[nodiscard]] double nanoseconds_per_tick() const {
    const std::chrono::duration<double, std::nano> elapsed =
        std::chrono::steady_clock::now() - started_;
    return elapsed.count() / static_cast<double>(ticks() - first_tick_);
  }

  // Fixed at its first use, after the launch, so that all processes of a domain agree.
  broker::TickRate rate() {
    if (!rate_) {
      const auto per_ms = static_cast<uint64_t>(1e6 / nanoseconds_per_tick()) + 1;
      rate_ = {per_ms, ~uint64_t{0} / per_ms};
    }
    return *rate_;
  }

  uint32_t now_ms() { return rate().to_ms(ticks()); }

 private:
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  uint64_t first_tick_ = ticks();
  std::optional<broker::TickRate> rate_;
};

}  // namespace tandem::tasks
