// What is drawn once for each replica, because the seccomp filter outlives exec.
#pragma once

#include <cstdint>
#include <vector>

#include "broker/window.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::space {

// Where windows may lie: above the hidden zone and the 46 bits in which Go places its heap. All
// addresses there have equally many digits, in decimal too.
inline constexpr broker::Span kWindowZone{0x5b00'0000'0000, 0x2300'0000'0000};

// The part of it that AddressSanitizer leaves free.
inline constexpr broker::Span kHighWindowZone{0x6500'0000'0000, 0x1900'0000'0000};

// A deposed leader has been killed, but counts as the leader until its heir has taken over.
enum class Standing : uint8_t { Follower, Leader, Deposed, Evicted };

struct Replica {
  uint32_t index = 0;
  broker::Window window;
  uint64_t token = 0;
  uint64_t courier_token = 0;  // For its couriers. The replica itself never learns it.
  uint64_t ipmon = 0;          // Where its code lies.
  uint64_t cells = 0;
  UniqueFd lending_socket;
  Standing standing = index == 0 ? Standing::Leader : Standing::Follower;

  [[nodiscard]] bool leads() const {
    return standing == Standing::Leader || standing == Standing::Deposed;
  }
  [[nodiscard]] bool follows() const { return standing == Standing::Follower; }
  void promote() { step(Standing::Follower, Standing::Leader); }
  void depose() { step(Standing::Leader, Standing::Deposed); }
  void evict() { step(follows() ? Standing::Follower : Standing::Deposed, Standing::Evicted); }

 private:
  void step(Standing from, Standing to) {
    expect_state(standing == from, "a replica");
    standing = to;
  }
};

// Throws Error if the zone does not hold that many windows.
std::vector<Replica> draw_replicas(int count, int tebibytes, broker::Span zone);

}  // namespace tandem::space
