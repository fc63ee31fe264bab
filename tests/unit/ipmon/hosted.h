// A leader and a follower whose IP-MONs run on threads of the test.
#pragma once

#include <deque>

#include "ghumvee/platform/base/unique_fd.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Thrown where IP-MON would stop in ghumvee.
struct Requested {};

class HostedDomain {
 public:
  static constexpr uint32_t kLeader = 0;
  static constexpr uint32_t kFollower = 1;
  static constexpr uint32_t kRingBytes = 64 << 10;

  HostedDomain();
  ~HostedDomain();
  HostedDomain(const HostedDomain&) = delete;
  HostedDomain& operator=(const HostedDomain&) = delete;

  // Tasks have ids from 1 on, in each replica.
  Context add_task(uint32_t replica);

 private:
  std::array<std::byte*, 2> regions_{};
  std::array<std::deque<broker::TaskState>, 2> tasks_;
};

}  // namespace tandem::ipmon
