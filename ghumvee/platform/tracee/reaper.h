// The only caller of waitpid.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <set>

#include "ghumvee/platform/tracee/stop.h"

namespace tandem::tracee {

// The letter that `ps` shows, or 0 if the thread is gone.
char state_of(RealPid tid);

class Reaper {
 public:
  // The next stop of any tracee, if there is one.
  std::optional<Stop> poll();
  // The same, but looks for a while: waking from sleep costs more than most stops take to come.
  std::optional<Stop> poll_patiently();
  // Blocks. There must be a tracee.
  Stop wait();
  // Blocks, so it is only for stops that are sure to come at once. Other stops are kept for `poll`.
  Stop wait_for(RealPid tid);
  void put_back(Stop stop) { kept_.push_back(stop); }
  // A hint that this tracee is about to stop, or has.
  void expect(RealPid tid) { expected_.at(expectations_++ % expected_.size()) = tid; }

  // A new task may stop before its parent's clone has said whose it is.
  void set_aside(Stop stop);
  // When no clone is in progress, the parents of those have died in the middle of one.
  void kill_unclaimed();

  // A tracee stays at its exit stop until it is released.
  [[nodiscard]] bool holds(RealPid tid) const { return held_.contains(tid); }
  void release(RealPid tid);
  // A main thread that has missed its exit stop is not heard of while its other threads are held.
  // This makes up that stop.
  void look_for_silent_exit(RealPid tid);
  void kill_and_reap(RealPid tid);

  // Kills whatever still stops, until no tracee is left. Other children get a moment to end.
  void reap_all();

  // If set, it is told of each tracee that a signal has ended without an exit stop, or after one,
  // while procfs still shows it.
  std::function<void(RealPid)> before_reaping;

 private:
  std::optional<Stop> wait_any(int flags);
  std::optional<Stop> look_at(RealPid tid);
  std::optional<Stop> look_cheaply(RealPid awaited);
  Stop noted(Stop stop);
  pid_t wait_after_look(int& status, int flags) const;
  std::optional<Stop> look_for_a_while(RealPid awaited);
  void finish(Stop stop);

  std::set<RealPid> living_;  // That have ever stopped.
  std::array<RealPid, 4> expected_{};
  size_t expectations_ = 0;
  size_t polls_ = 0;
  std::set<RealPid> held_;
  std::deque<Stop> kept_;
  std::deque<Stop> unclaimed_;
};

}  // namespace tandem::tracee
