// The calls that IP-MON makes for itself under every policy. None of them changes the world.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>

#include "broker/row.h"

namespace tandem::broker {

// Each has the token in its sixth register.
struct OwnCall {
  uint32_t number;
  Selector selector{};
};

inline constexpr std::array kOwnCalls{
    OwnCall{SYS_futex, {1, ~0U, FUTEX_WAIT}},  // The turn and the stream.
    OwnCall{SYS_futex, {1, ~0U, FUTEX_WAKE}},
    OwnCall{SYS_sched_yield},
    OwnCall{SYS_fstat},  // The file map.
    OwnCall{SYS_fstatfs},
    OwnCall{SYS_fcntl, {1, ~0U, F_GETFL}},
    OwnCall{SYS_getrandom},                         // Temporal draws.
    OwnCall{SYS_getsockopt, {1, ~0U, SOL_SOCKET}},  // Deferred output.
    OwnCall{SYS_poll},
    OwnCall{SYS_clock_gettime},  // The CPU time of a parallel task.
};

}  // namespace tandem::broker
