#include "ghumvee/features/operations/restarts.h"

#include <algorithm>

namespace tandem::operations {

std::optional<std::chrono::milliseconds> Restarts::book(Clock::time_point now, bool is_by_client) {
  // A growing wait or a limit would let that client keep the service down.
  if (is_by_client && !options_.limits_clients) return options_.delay;
  while (!recent_.empty() && now - recent_.front() >= options_.window) recent_.pop_front();
  if (recent_.size() >= options_.limit) return std::nullopt;
  constexpr size_t kMostDoublings = 32;
  const auto doubled = options_.delay * (int64_t{1} << std::min(recent_.size(), kMostDoublings));
  const auto delay = std::min(doubled, std::max(options_.delay, options_.window));
  recent_.push_back(now + delay);
  return delay;
}

}  // namespace tandem::operations
