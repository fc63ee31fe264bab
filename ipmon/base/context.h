// What every part of IP-MON needs: the task's state, and its ways to the kernel and to ghumvee.
#pragma once

#include <sys/socket.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#include "broker/capture.h"
#include "broker/scratch.h"
#include "broker/task_state.h"

namespace tandem::ipmon {

using broker::Act;
using broker::Arguments;
using broker::Role;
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

  [[nodiscard]] broker::CallNote& note() const { return shared().notes[task.id]; }

  // What holds for the whole domain, also where `domain` is the task's lane.
  [[nodiscard]] broker::DomainState& shared() const {
    return *hidden<broker::DomainState>(broker::hidden::kDomain);
  }
  [[nodiscard]] uint32_t lane_count() const {
    return __atomic_load_n(&process.lane_count, __ATOMIC_ACQUIRE);
  }
  [[nodiscard]] broker::DomainState& lane(uint16_t id) const {
    return *hidden<broker::DomainState>(broker::hidden::kLanes + broker::lanes::state(id));
  }
  [[nodiscard]] broker::Ring ring_of(uint16_t id) const {
    return {hidden<std::byte>(broker::hidden::kLanes + broker::lanes::ring(id)),
            broker::lanes::ring_bytes(process.lead.buffer_bytes)};
  }
  [[nodiscard]] broker::ClockTable& clock_table() const {
    return *hidden<broker::ClockTable>(broker::hidden::kLanes +
                                       broker::lanes::clock_table(process.replica));
  }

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
  // True if ghumvee has changed what the read has brought.
  [[nodiscard]] bool ask_for_own_bytes(const broker::Capture& read) const;

  // True if it timed out. It may return early for no reason.
  bool wait(std::atomic<uint32_t>& word, uint32_t value, long timeout_ns = 0) const;
  // True if a task was waiting.
  bool wake(std::atomic<uint32_t>& word, int count = 1) const;
  // A short sleep, between looks at something that rings no bell.
  void doze() const;
  // Makes a parallel task of a follower look at its lane now.
  void end_nap(uint16_t id, uint32_t replica) const;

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

template <typename Value>
Value socket_option(const Context& context, uint64_t fd, uint64_t option) {
  Value value{};
  socklen_t size = sizeof value;
  context.own_call(SYS_getsockopt,
                   {fd, SOL_SOCKET, option, broker::address_of(&value), broker::address_of(&size)});
  return value;
}

// How a call has ended. The task holds the turn again, and the outputs are in scratch memory.
struct Outcome {
  int64_t result = 0;
  bool signal_follows = false;
  bool continues = false;
  uint32_t took_ms = 0;
};

// For any other clock the vDSO would make a system call of its own, without the token.
constexpr bool vdso_reads(uint64_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_TAI ||
         (clock >= CLOCK_MONOTONIC_RAW && clock <= CLOCK_BOOTTIME);
}

// Runs a call without ghumvee: by an instruction, through the vDSO, or with the token.
int64_t execute_in_process(const Context& context, const broker::Capture& call);

}  // namespace tandem::ipmon
