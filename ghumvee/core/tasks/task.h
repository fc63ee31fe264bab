// The program's threads and processes. Each stands for one real one in every replica.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <memory>

#include "ghumvee/core/space/address_space.h"
#include "ghumvee/core/tasks/attachments.h"
#include "ghumvee/core/tasks/domain.h"
#include "ghumvee/core/tasks/life.h"
#include "ghumvee/core/tasks/pids.h"
#include "ghumvee/core/tasks/signal_actions.h"
#include "ghumvee/platform/loop/coroutine.h"

namespace tandem::tasks {

using space::Crew;
using space::Twin;

template <typename T>
using PerReplica = std::array<T, broker::kMaxReplicas>;

// Where a twin waits for the others.
enum class Arrival : uint8_t { None, Call, CallExit, Signal, Fault, Mismatch, TakeOver };

struct Process;

struct Task {
  explicit Task(Process& owner) : process(owner) {}

  [[nodiscard]] Twin& leader() const { return *crew.front(); }
  [[nodiscard]] std::span<Twin* const> followers() const { return std::span(crew).subspan(1); }
  // For a call that all make: the leader, or a follower if the leader has been killed.
  [[nodiscard]] Twin& witness() const;
  [[nodiscard]] Crew survivors() const;
  [[nodiscard]] Twin* twin_of(const space::Replica& replica) const;
  [[nodiscard]] bool has_exited() const { return life.has_exited(); }
  [[nodiscard]] VisiblePid tid() const { return visible_tid; }
  [[nodiscard]] Arrival arrival_of(const Twin& twin) const {
    return arrivals.at(twin.replica.index);
  }
  // Its own, or else that of its domain. Null until it has started.
  [[nodiscard]] const std::shared_ptr<Domain>& stream() const;
  [[nodiscard]] uint64_t state_address(const Twin& twin) const;
  [[nodiscard]] broker::TaskState state_in(const Twin& twin) const;
  // Resumes a twin that has made a request.
  void answer(Twin& twin, uint64_t value) const;

  // Suspends the task's coroutine until a `poke` finds the condition true.
  auto until(std::function<bool()> condition) {
    struct Awaiter : std::suspend_always {
      [[nodiscard]] bool await_ready() const { return task.condition(); }
      void await_suspend(std::coroutine_handle<> waiter) const { task.waiter = waiter; }
      Task& task;
    };
    this->condition = std::move(condition);
    return Awaiter{{}, *this};
  }
  // Until every injected call has returned or is at an event.
  auto calls_done() {
    return until([this] { return !is_calling(); });
  }
  [[nodiscard]] bool is_calling() const;
  void poke();
  void cancel();

  Process& process;
  std::list<Twin> twins;
  Crew crew;  // Without the replicas that were evicted.
  VisiblePid visible_tid{};
  TaskId id = 0;
  space::Slot slot = 0;
  std::shared_ptr<Domain> own_stream;  // If it does not take turns with the others of its domain.

  PerReplica<Arrival> arrivals{};
  uint32_t dead_twins = 0;  // One bit for each replica.
  TaskLife life;

  tracee::SignalSet signal_mask = 0;
  std::optional<siginfo_t> held_signal;  // Taken from the leader, for the next call boundary.
  std::map<const Twin*, tracee::Registers> before_yield;  // That ghumvee has put into a loop.

  uint64_t clear_tid = 0;  // Portable, like the next.
  uint64_t robust_list = 0;

  Attachments attached;

  // For the watchdog.
  std::chrono::milliseconds rendezvous_for{};
  std::chrono::milliseconds signal_held_for{};

  std::function<bool()> condition;
  std::coroutine_handle<> waiter;
  loop::Co<> coroutine;
};

struct Process {
  // Null if all have exited.
  [[nodiscard]] Task* living_task();
  // Sends SIGKILL to its real processes in these replicas, unless they are dead.
  void kill_in(uint32_t replicas) const;

  VisiblePid pid{};
  VisiblePid parent{};
  PerReplica<RealPid> real_pids{};
  std::shared_ptr<space::AddressSpace> space;
  std::shared_ptr<Domain> domain;
  std::shared_ptr<SignalActions> actions;
  bool is_dumpable = true;  // As the program has set it; the real ones stay open to ghumvee.
  bool has_own_files = false;
  bool is_stopped = false;
  bool is_replicated = true;  // Otherwise its followers stay at their exec until it has ended.
  std::map<int, PerReplica<std::string>> proc_snapshots;  // By descriptor.
  Attachments attached;

  ProcessLife life;
  uint32_t dead_replicas = 0;
  std::optional<uint64_t> drain_to;  // Followers check the stream up to here, and are then killed.

  std::list<Task> tasks;
};

}  // namespace tandem::tasks
