// All that one process of the former leader leaves to its heir.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/recovery/belongings.h"
#include "ghumvee/features/recovery/descriptors.h"

namespace tandem::recovery {

class Legacy {
 public:
  // While the former leader's threads are held at their exit stops.
  Legacy(tasks::World& world, tasks::Process& process);

  // This changes nothing that another heir would need.
  void prepare(const Heir& heir);
  // When the heir's replica leads, and before any of its threads runs.
  void hand_over(const Heir& heir);

 private:
  struct PendingSignal {
    siginfo_t info;
    tasks::VisiblePid thread{};  // Or 0 for the whole process.
  };

  void note_signals(tracee::Tracee& former, tasks::VisiblePid thread);
  void restore_timers(const Heir& heir) const;
  void restore_signals(const Heir& heir) const;

  tasks::World& world_;
  tasks::Process& process_;
  tasks::PidAliases former_pids_;
  tracee::RealPid former_process_;
  broker::Window former_window_;
  Countdown::Clock::time_point fell_at_;
  bool is_in_tandems_group_;
  std::vector<PendingSignal> signals_;
  Claims claims_;
  std::unique_ptr<space::Companion> keeper_;  // The heir's.
};

}  // namespace tandem::recovery
