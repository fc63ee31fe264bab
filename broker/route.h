// Routes, and the flat table that a policy becomes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "broker/call_table.h"

namespace tandem::broker {

// From the fastest to the strictest.
enum class Route : uint8_t { Relaxed, Deferred, Confirm, Lockstep, Deny };
inline constexpr size_t kRouteCount = 5;

enum class FdKind : uint8_t {
  None,    // The call names no open descriptor.
  File,    // A regular file or a directory.
  Pipe,    //
  Socket,  //
  Device,  // Terminals too.
  Event,   // epoll, eventfd, timerfd, signalfd, inotify, pidfd.
  Proc,    // A file of procfs, whose content is ghumvee's business.
};
inline constexpr size_t kFdKindCount = 7;

// The kinds of all descriptors that a call names, one bit each.
using FdKinds = uint8_t;
constexpr FdKinds bit_of(FdKind kind) { return 1U << static_cast<unsigned>(kind); }

struct RowRoutes {
  std::array<Route, kFdKindCount> by_kind{};
  FdKinds temporal = 0;  // The kinds for which a lockstep call may earn a temporal exemption.
  uint16_t error = 0;    // The errno of Route::Deny.

  // A call on several kinds of descriptor takes the strictest of their routes.
  [[nodiscard]] constexpr Route route(FdKinds kinds) const {
    if (kinds == 0) return by_kind[0];
    Route strictest = Route::Relaxed;
    for (const size_t kind : Bits{kinds % (1U << kFdKindCount)})
      strictest = std::max(strictest, by_kind[kind]);
    return strictest;
  }

  [[nodiscard]] constexpr bool may_be_exempt(FdKinds kinds) const {
    const FdKinds named = kinds == 0 ? bit_of(FdKind::None) : kinds;
    return (named & ~temporal) == 0 && route(kinds) == Route::Lockstep;
  }
};

// Indexed by `index_of(row)`.
using RouteTable = std::array<RowRoutes, kMaxRows>;

// How far the leader may run ahead of the slowest follower.
struct LeadLimits {
  uint32_t buffer_bytes = 4U << 20;  // A power of two.
  uint32_t records = 16384;
  uint32_t milliseconds = 50;
};

// After `threshold` approvals of like calls, each is relaxed with probability `share`, for a
// window whose length is drawn between the two bounds.
struct TemporalRule {
  uint32_t threshold = 0;
  uint32_t share = 0;  // In 65536ths.
  uint32_t min_window_ms = 0;
  uint32_t max_window_ms = 0;
};

// Whether IP-MON can promise the result of this call before it runs.
constexpr bool can_defer(const Row& row) {
  return row.carried != Carried::No && row.carried != Carried::WriteAt &&
         row.carried != Carried::Socket && row.carried != Carried::Connect;
}

}  // namespace tandem::broker
