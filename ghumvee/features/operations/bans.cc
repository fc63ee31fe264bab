#include "ghumvee/features/operations/bans.h"

#include <algorithm>

namespace tandem::operations {

bool Bans::add(const IpAddress& address, Clock::time_point now) {
  const auto covers = [&address](const IpNetwork& network) { return network.contains(address); };
  if (std::ranges::any_of(options_.exceptions, covers)) return false;
  if (table_.size() == kCapacity && !table_.contains(address)) {
    table_.erase(
        std::ranges::min_element(table_, {}, [](const auto& entry) { return entry.second.until; }));
  }
  table_[address].until = now + options_.duration;
  return true;
}

bool Bans::refuses(const IpAddress& address, Clock::time_point now) {
  const auto found = table_.find(address);
  if (found == table_.end() || found->second.until <= now) return false;
  ++found->second.refused;
  ++refused_;
  return true;
}

void Bans::expire(Clock::time_point now) {
  std::erase_if(table_, [now](const auto& entry) { return entry.second.until <= now; });
}

}  // namespace tandem::operations
