// Priority-inheritance futexes. The kernel would change their word in the leader only, and outside
// the turn. So each replica changes its own while it has the turn, and waits with a plain futex
// call. IP-MON and replays both go by these rules.
#pragma once

#include <linux/futex.h>

#include <cerrno>
#include <optional>

#include "broker/results.h"

namespace tandem::broker {

constexpr bool changes_lock_word(const Row& row) {
  return row.act >= Act::TakeLock && row.act <= Act::FreeLock;
}

struct LockChange {
  uint32_t word;
  std::optional<int64_t> result;  // Without one, the caller must wait and try again.
};

// Freeing a lock wakes all that wait for it, and those that lose set FUTEX_WAITERS again.
constexpr LockChange change_of_lock(Act act, uint32_t word, uint32_t tid) {
  const uint32_t owner = word & FUTEX_TID_MASK;
  if (act == Act::FreeLock) return owner == tid ? LockChange{0, 0} : LockChange{word, -EPERM};
  if (owner == 0) return {word | tid, 0};
  if (owner == tid) return {word, -EDEADLK};
  if (act == Act::TryLock) return {word, -EAGAIN};
  return {word | FUTEX_WAITERS, std::nullopt};
}

// The error for a lock word that cannot be used, or 0.
inline int64_t check_lock_word(uint64_t address, ProgramMemory& memory) {
  if (address % sizeof(uint32_t) != 0) return -EINVAL;
  return memory.writable(address, sizeof(uint32_t)) == sizeof(uint32_t) ? 0 : -EFAULT;
}

// It is never private, so that it meets the wake-ups of IP-MON and of ghumvee.
constexpr Arguments wait_for_lock(const Arguments& asked, uint32_t word) {
  const bool is_real_time = (static_cast<uint32_t>(asked[1]) & FUTEX_CMD_MASK) == FUTEX_LOCK_PI ||
                            (asked[1] & FUTEX_CLOCK_REALTIME) != 0;
  const uint64_t operation = FUTEX_WAIT_BITSET | (is_real_time ? FUTEX_CLOCK_REALTIME : 0);
  return {asked[0], operation, word, asked[3], 0, FUTEX_BITSET_MATCH_ANY};
}

// Like the kernel's, this wait is taken up again after any signal.
constexpr int64_t result_after_wait(int64_t result) {
  const bool goes_on = result == 0 || result == -EAGAIN || result == -EINTR || is_restart(result);
  return goes_on ? kRestartAlways : result;
}

}  // namespace tandem::broker
