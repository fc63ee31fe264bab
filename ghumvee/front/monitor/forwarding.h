// To the outside, tandem stands for the program: it passes signals on, and stops when that does.
#pragma once

#include <sys/signalfd.h>

#include <array>
#include <chrono>

#include "ghumvee/core/tasks/world.h"

namespace tandem::monitor {

// Copies of a signal that come by two ways within this time were sent as one.
inline constexpr std::chrono::milliseconds kSameSending{100};

class Forwarding {
 public:
  explicit Forwarding(tasks::World& world) : world_(world) {}

  // False if it is no signal from outside.
  bool forward(const signalfd_siginfo& signal);

  // For a signal that has reached the leader. A forwarded one gets its sender back. False if it is
  // the second copy of one that was sent to a whole process group.
  bool admit(siginfo_t& info);

  void on_group_stop(const tasks::Task& task, int signal);

 private:
  struct Sighting {
    pid_t sender = 0;
    uid_t user = 0;
    std::chrono::steady_clock::time_point time;
  };

  tasks::World& world_;
  std::array<Sighting, NSIG> forwarded_{};
  std::array<Sighting, NSIG> direct_{};
};

}  // namespace tandem::monitor
