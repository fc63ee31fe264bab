// The addresses that are turned away. They outlast a restart.
#pragma once

#include <chrono>
#include <map>

#include "ghumvee/formats/config/run_options.h"

namespace tandem::operations {

class Bans {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kCapacity = 4096;

  struct Ban {
    Clock::time_point until;
    uint64_t refused = 0;  // Connections.
  };

  explicit Bans(const config::BanOptions& options) : options_(options) {}

  // False if the address is an exception. In a full table it takes the place of the oldest ban.
  bool add(const IpAddress& address, Clock::time_point now);
  // Counts the connection if it is to be closed.
  bool refuses(const IpAddress& address, Clock::time_point now);
  void expire(Clock::time_point now);
  bool lift(const IpAddress& address) { return table_.erase(address) != 0; }
  void lift_all() { table_.clear(); }

  [[nodiscard]] const std::map<IpAddress, Ban>& table() const { return table_; }
  [[nodiscard]] uint64_t refused() const { return refused_; }

 private:
  config::BanOptions options_;
  std::map<IpAddress, Ban> table_;
  uint64_t refused_ = 0;
};

}  // namespace tandem::operations
