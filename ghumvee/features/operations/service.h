// What outlives each set of replicas, and what operators see of them.
#pragma once

#include <chrono>
#include <set>

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/operations/bans.h"
#include "ghumvee/features/operations/held_listeners.h"
#include "ghumvee/features/operations/hook.h"
#include "ghumvee/features/operations/progress.h"
#include "ghumvee/features/operations/systemd.h"
#include "ghumvee/features/operations/tightening.h"
#include "ghumvee/platform/loop/event_loop.h"

namespace tandem::operations {

// The longest time between two calls of `Service::look`.
inline constexpr std::chrono::milliseconds kLookInterval{50};

class Service {
 public:
  enum class State : uint8_t { Starting, Running, Stopping, Restarting, Stuck, Unprotected };

  // Throws Error.
  explicit Service(config::RunOptions run_options);

  void begin_set(tasks::World& world, std::vector<pid_t> observers);
  // Call this when the replicas of the set are gone.
  void end_set();
  // Announces that the next set starts after `delay`.
  void note_restart(std::chrono::milliseconds delay, int status);
  // Notes whether a signal from outside asks the program to end.
  void note_signal(int signal);
  // Gives the hook its time, and writes the last event.
  void finish(int status);
  // Housekeeping, which never waits.
  void look();
  // Relays a dying process's last notifications, while its pid is still known as the program's.
  void before_death() { relay_notifications(); }
  // Takes what `tightened` has made.
  void tighten(policies::Policy policy);

  [[nodiscard]] State state() const;
  // Whether replicas run, and more than one.
  [[nodiscard]] bool is_protected() const;
  [[nodiscard]] tasks::World* world() const { return world_; }  // Null between two sets.
  [[nodiscard]] std::set<const tasks::Domain*> domains() const;
  [[nodiscard]] const std::vector<pid_t>& observers() const { return observers_; }
  [[nodiscard]] bool is_tightening() const { return tightening_.is_under_way(); }
  // The calls of the sets that have ended.
  [[nodiscard]] const report::Stats& stats() const { return stats_; }
  // The calls of the present set so far, without times.
  [[nodiscard]] report::Stats live_stats() const;

  const std::chrono::system_clock::time_point started = std::chrono::system_clock::now();
  config::RunOptions options;
  report::Reporter reporter;
  loop::EventLoop loop;
  Bans bans{options.operation.ban};
  HeldListeners listeners;

 private:
  void relay_notifications();
  void report_hook_failures();
  [[nodiscard]] bool has_become_ready() const;

  Hook hook_{options.operation.hook};
  Notifier notifier_;
  Tightening tightening_;
  ProgressWatch progress_;
  report::Stats stats_{broker::rows().size()};
  tasks::World* world_ = nullptr;
  std::vector<pid_t> observers_;
  bool is_ready_ = false;
  bool is_stopping_ = false;
  bool is_restart_due_ = false;
};

}  // namespace tandem::operations
