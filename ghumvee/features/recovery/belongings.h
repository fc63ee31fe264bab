// What a process has in its leader alone, and an heir could not get from that after its death.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/recovery/timers.h"

namespace tandem::recovery {

struct Belongings {
  // A process that shares the leader's descriptors and memory and never runs, so that both outlast
  // the leader. The kernel does stop a killed tracee before it closes anything. But a resume that
  // was meant for its previous stop can release it from there, and no request can rule that out.
  std::unique_ptr<space::Companion> keeper;
  bool needs_keeper = false;  // It gets one at its next lockstep call.
  Timers timers;
  tasks::VisiblePid group{};  // Or 0 for tandem's.
  // Signals that the leader may die with, and the thread that each is for, or 0 for any.
  std::map<int, tasks::VisiblePid> signals_on_their_way;
  std::vector<siginfo_t> late_signals;            // They came while there was no leader.
  std::function<void(tasks::Twin&)> inheritance;  // For when the heir comes back from vfork.
};

inline Belongings& belongings_of(tasks::Process& process) {
  return process.attached.of<Belongings>();
}

inline std::unique_ptr<space::Companion> make_keeper(tasks::World& world, tasks::Twin& twin) {
  return space::Companion::start(world.reaper, twin, CLONE_VM, "tandem-keeper");
}

// From ghumvee to the leader's process, or to its heir.
void send_signal(tasks::World& world, tasks::Process& process, int signal,
                 std::optional<sigval> value);
// For one that has been sent, and that ghumvee has not seen arrive.
void expect_signal(tasks::Process& process, int signal, tasks::VisiblePid thread = {});
// For a killed thread, whose queue can no longer be read if it has missed its exit stop.
void note_last_signals(tasks::World& world, tasks::RealPid tid);
// Before and after a call that sends one. So the end that SIGKILL brings is no failure of a
// replica.
void note_sending(tasks::World& world, tasks::Task& task, const broker::Capture& call);
void take_back_sending(tasks::World& world, tasks::Task& task);

// Attached to the world. Followers form the same groups as the leader, under their own pids.
struct Groups {
  std::map<tasks::VisiblePid, tasks::PerReplica<tasks::RealPid>> real_pids;
};

// The feature that keeps all this up to date, if the leader can be replaced.
std::unique_ptr<tasks::Feature> continuity(tasks::World& world);

}  // namespace tandem::recovery
