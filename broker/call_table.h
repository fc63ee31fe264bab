// The one table of calls. Capturing, comparing, replicating, printing and the filter derive from
// it.
#pragma once

#include <linux/sched.h>

#include <cstdint>
#include <span>

#include "broker/row.h"

namespace tandem::broker {

// Inputs that reach a program without a system call. Rewritten instructions ask for them by these
// numbers, which no kernel uses, so they travel through the stream like any call.
inline constexpr uint32_t kReadTimestamp = 1000;  // rdtsc and rdtscp: returns the counter.
inline constexpr uint32_t kSpinYield = 1001;      // pause: offers the turn to a waiting task.
inline constexpr uint32_t kOrder = 1002;          // See broker/order.h.
inline constexpr uint32_t kReplicate = 1003;      // tandem_replicate.
inline constexpr uint32_t kNumberLimit = 1004;

// A seccomp filter round tandem would refuse those numbers, or kill for them. So they come to
// ghumvee in the upper half of rax, which no filter sees. The lower half then says `read`, and that
// call never runs.
constexpr uint64_t disguised(uint32_t number) {
  return number < kReadTimestamp ? number : uint64_t{number} << 32U;
}
constexpr uint32_t undisguised(uint64_t rax) {
  return rax == disguised(rax >> 32U) && rax > UINT32_MAX ? rax >> 32U : rax;
}

inline constexpr size_t kMaxRows = 1024;

// Each replica can have its own of these. The others change what pids and users mean to ghumvee.
inline constexpr uint32_t kSeparableNamespaces =
    CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWNS;

// All rows. Those of one call are adjacent, and the last of them has no selectors.
std::span<const Row> rows();

// The row that applies to a call. A number that the table lacks gets `unknown_row()`.
const Row& find_row(uint64_t number, const Arguments& arguments);

// Refuses with ENOSYS. It is one of `rows()`, and its number is kNumberLimit.
const Row& unknown_row();

inline size_t index_of(const Row& row) { return &row - rows().data(); }

}  // namespace tandem::broker
