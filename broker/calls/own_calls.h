// The calls that IP-MON and the courier make under every policy.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>

#include "broker/row.h"

namespace tandem::broker {

struct OwnCall {
  uint32_t number;
  Selector selector{};
};

// None of them changes the world. Each has the token in its sixth register.
inline constexpr std::array kOwnCalls{
    OwnCall{SYS_futex, {1, ~0U, FUTEX_WAIT}},  // The turn and the stream.
    OwnCall{SYS_futex, {1, ~0U, FUTEX_WAKE}},
    OwnCall{SYS_sched_yield},
    OwnCall{SYS_fstat},  // The file map.
    OwnCall{SYS_fstatfs},
    OwnCall{SYS_fcntl, {1, ~0U, F_GETFL}},
    OwnCall{SYS_getrandom},                         // Temporal draws.
    OwnCall{SYS_getsockopt, {1, ~0U, SOL_SOCKET}},  // What can be promised.
    OwnCall{SYS_getsockname},
    OwnCall{SYS_getpeername},
    OwnCall{SYS_getrlimit},
    OwnCall{SYS_clock_gettime},  // The CPU time of a parallel task.
};

// None of them opens a file, maps memory, or reaches another process.
inline constexpr std::array kCourierCalls{
    OwnCall{SYS_sendmsg},
    OwnCall{SYS_write},
    OwnCall{SYS_pwrite64},
    OwnCall{SYS_pwritev2},
    OwnCall{SYS_sendfile},
    OwnCall{SYS_setsockopt},
    OwnCall{SYS_shutdown},
    OwnCall{SYS_close},
    OwnCall{SYS_socket},
    OwnCall{SYS_connect},
    OwnCall{SYS_fstat},
    OwnCall{SYS_fcntl, {1, ~0U, F_GETFL}},
    OwnCall{SYS_futex, {1, ~0U, FUTEX_WAIT}},
    OwnCall{SYS_futex, {1, ~0U, FUTEX_WAKE}},
    OwnCall{SYS_restart_syscall},  // The rest of a nap that ghumvee has interrupted.
    OwnCall{SYS_sched_yield},
    OwnCall{SYS_getpid},  // Without the token, as a report to ghumvee.
};

// The courier's token takes a whole register. The kernel ignores pwritev2's fifth.
constexpr size_t courier_token_position(uint32_t number) { return number == SYS_pwritev2 ? 4 : 5; }

}  // namespace tandem::broker
