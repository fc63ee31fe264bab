// Notices what does not happen: a replica that does not arrive, a turn that is never given up.
#pragma once

#include <chrono>
#include <map>

#include "ghumvee/core/tasks/world.h"

namespace tandem::monitor {

class Watchdog {
 public:
  explicit Watchdog(tasks::World& world) : world_(world) {}

  void look();
  // A signal waits, or a twin has crashed and the others' fate will soon be known.
  [[nodiscard]] bool is_in_a_hurry() const;

 private:
  using Duration = std::chrono::milliseconds;

  struct FollowerWatch {
    uint64_t cursor = 0;
    Duration worked{};  // On the same stretch of the program as the leader.
    Duration apart{};   // With one of the two waiting for the other.
  };
  struct DomainWatch {
    uint64_t head = 0;
    uint32_t turn_timeouts = 0;
    Duration still{};
    Duration stalled{};
    bool has_had_last_resort = false;
    tasks::PerReplica<FollowerWatch> followers{};
  };

  void watch_task(tasks::Task& task, Duration elapsed);
  void watch_crash(tasks::Task& task);
  void watch_ballot(tasks::Task& task);
  void watch_domain(tasks::Domain& domain, DomainWatch& watch, Duration elapsed);
  void watch_follower(tasks::Domain& domain, uint32_t replica, FollowerWatch& watch,
                      Duration elapsed);
  void watch_turn(tasks::Task& holder, DomainWatch& watch, Duration elapsed);
  [[nodiscard]] tasks::Task* task_of(const tasks::Domain& domain, tasks::TaskId id) const;
  [[nodiscard]] bool waits_for_another_lane(const tasks::Task& task, uint32_t replica) const;

  tasks::World& world_;
  std::chrono::steady_clock::time_point last_look_ = std::chrono::steady_clock::now();
  std::map<std::shared_ptr<tasks::Domain>::weak_type, DomainWatch, std::owner_less<>> domains_;
};

// True if the twin is now stopped in the program's code. Otherwise it goes on as usual.
bool pause_in_program(tasks::World& world, tasks::Task& task, tasks::Twin& twin);

// For a held signal that has waited `elapsed` more for a call. If none is to be expected, this
// delivers it wherever each replica happens to be between the same two calls.
void keep_signal_waiting(tasks::World& world, tasks::Task& task, std::chrono::milliseconds elapsed);

// Whether all twins seem to be in the same run of a loop that keeps to a few words.
bool is_in_closed_loop(tasks::World& world, tasks::Task& task);

// What risk of a false alarm is worth taking, where twins cannot be brought to one place in a loop.
enum class Urgency : uint8_t {
  Low,         // None.
  High,        // They must seem to be in the same run of it.
  LastResort,  // The run would otherwise end as stalled.
};

// Has the task yield, if it goes round a short loop.
void interrupt_spinning(tasks::World& world, tasks::Task& task, Urgency urgency);

}  // namespace tandem::monitor
