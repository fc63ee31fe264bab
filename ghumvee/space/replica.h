// What is drawn once for each replica, because the seccomp filter outlives exec.
#pragma once

#include <cstdint>
#include <vector>

#include "broker/window.h"
#include "ghumvee/base/unique_fd.h"

namespace tandem::space {

// Where windows may lie: above the hidden zone and the 46 bits in which Go places its heap.
inline constexpr broker::Span kWindowZone{0x5700'0000'0000, 0x2700'0000'0000};

// The part of it that AddressSanitizer leaves free.
inline constexpr broker::Span kHighWindowZone{0x6500'0000'0000, 0x1900'0000'0000};

struct Replica {
  uint32_t index = 0;
  broker::Window window;
  uint64_t token = 0;
  uint64_t courier_token = 0;  // For the couriers that are cloned from it. It never has this one.
  uint64_t ipmon = 0;          // Where its code lies.
  uint64_t cells = 0;
  UniqueFd lending_socket;
  bool is_leader = index == 0;

  [[nodiscard]] bool leads() const { return is_leader; }
};

std::vector<Replica> draw_replicas(int count, broker::Span zone = kWindowZone);

}  // namespace tandem::space
