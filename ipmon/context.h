// What every part of IP-MON needs: the task's state, and its ways to the kernel and to ghumvee.
#pragma once

#include <sys/syscall.h>

#include <atomic>
#include <cstdint>

#include "broker/task_state.h"

namespace tandem::ipmon {

using broker::Arguments;
using broker::Row;

inline uint64_t ticks() { return __builtin_ia32_rdtsc(); }

// The leader can be killed at any instruction, so stores that its heir reads must keep their order.
inline void keep_order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

struct Context {
  explicit Context(broker::TaskState& state);

  template <typename T>
  [[nodiscard]] T* hidden(uint64_t offset) const {
    return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(&process) + offset);
  }

  [[nodiscard]] bool signal_held() const {
    return __atomic_load_n(&task.signal_held, __ATOMIC_RELAXED) != 0;
  }

  [[nodiscard]] broker::CallNote& note() const { return domain.notes[task.id]; }

  // A call of the program. It gives kRestartAlways, unrun, if a signal is held.
  [[nodiscard]] int64_t fast_call(const Row& row, Arguments arguments) const;
  // The same, for a call that no signal may put off.
  void insist(const Row& row, Arguments arguments, int64_t& result) const;
  // One of broker::kOwnCalls.
  int64_t own_call(uint32_t number, Arguments arguments) const;  // NOLINT(*-nodiscard)
  [[nodiscard]] int64_t lockstep_call(const Arguments& arguments) const;
  // The ruling is in `task.consultation`.
  [[nodiscard]] int64_t consult(broker::Question question, const Arguments& arguments) const;
  void request(broker::Request what, uint64_t value) const;

  // True if it timed out. It may return early for no reason.
  bool wait(std::atomic<uint32_t>& word, uint32_t value, long timeout_ns = 0) const;
  // True if a task was waiting.
  bool wake(std::atomic<uint32_t>& word) const;

  // Looks for a short while, if ghumvee has found that there are cores to spare.
  template <typename Condition>
  [[nodiscard]] bool spin_until(Condition condition) const {
    for (uint32_t spin = 0; spin < process.spins; ++spin) {
      if (condition()) return true;
      own_call(SYS_sched_yield, {});
    }
    return condition();
  }

  broker::TaskState& task;
  broker::ProcessState& process;
  broker::DomainState& domain;
  broker::Ring ring;
};

}  // namespace tandem::ipmon
