// The program keeps its first leader's pids when another replica takes over.
#pragma once

#include <ctime>
#include <map>

#include "ghumvee/platform/tracee/stop.h"

namespace tandem::tasks {

using tracee::RealPid;

// A process or thread as the program knows it.
enum class VisiblePid : pid_t {};
constexpr pid_t raw(VisiblePid pid) { return static_cast<pid_t>(pid); }

// Between those and the present leader's real ones. A pid without an alias is both.
class PidAliases {
 public:
  [[nodiscard]] bool empty() const { return real_.empty(); }
  [[nodiscard]] RealPid real(VisiblePid pid) const;
  [[nodiscard]] VisiblePid visible(RealPid pid) const;
  // As calls name them: a negative one is a group, and 0 and -1 stay.
  [[nodiscard]] pid_t to_real(pid_t named) const;
  [[nodiscard]] pid_t to_visible(pid_t named) const;
  void show_sender(siginfo_t& info) const;
  // The id of a CPU clock holds a pid too.
  [[nodiscard]] clockid_t to_real_clock(clockid_t clock) const;

  void set(VisiblePid visible, RealPid real);
  void forget(VisiblePid visible);
  // For a new task of the leader, whose pid the program may still know as another's.
  VisiblePid admit(RealPid real);

 private:
  std::map<VisiblePid, RealPid> real_;
  std::map<RealPid, VisiblePid> visible_;
};

}  // namespace tandem::tasks
