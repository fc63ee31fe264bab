// What is drawn once for each replica, because the seccomp filter outlives exec.
#pragma once

#include <cstdint>
#include <vector>

#include "broker/window.h"
#include "ghumvee/base/unique_fd.h"

namespace tandem::space {

// Where windows may lie: above Go's heap, and below all that the kernel places by itself.
inline constexpr broker::Span kWindowZone{0x1000'0000'0000, 0x4400'0000'0000};

struct Replica {
  uint32_t index = 0;  // 0 is the leader.
  broker::Window window;
  uint64_t token = 0;
  uint64_t ipmon = 0;  // Where its code lies.
  uint64_t cells = 0;
  UniqueFd lending_socket;

  [[nodiscard]] bool leads() const { return index == 0; }
};

std::vector<Replica> draw_replicas(int count);

}  // namespace tandem::space
