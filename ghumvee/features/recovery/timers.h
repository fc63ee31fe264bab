// A process's timers. The kernel shows them to nobody else, so ghumvee notes how they were set.
#pragma once

#include <chrono>
#include <csignal>
#include <map>
#include <optional>

#include "broker/capture.h"
#include "ghumvee/core/space/crew.h"

namespace tandem::recovery {

struct Countdown {
  using Clock = std::chrono::steady_clock;
  using Duration = std::chrono::nanoseconds;

  // Until it strikes, counted from `now`, or 0 if it never will. A stroke after `unseen_since` has
  // reached nobody, and so is due at once.
  [[nodiscard]] Duration left(Clock::time_point unseen_since, Clock::time_point now) const {
    if (first == Duration::zero() || counts_cpu_time) return first;
    Clock::time_point due = set_at + first;
    if (due < unseen_since && interval == Duration::zero()) return {};
    if (due < unseen_since) due += ((unseen_since - due) / interval + 1) * interval;
    return std::max<Duration>(due - now, std::chrono::microseconds(1));
  }

  Duration first{};
  Duration interval{};
  bool counts_cpu_time = false;
  Clock::time_point set_at = Clock::now();
};

struct PosixTimer {
  clockid_t clock = 0;
  std::optional<sigevent> notification;  // With a portable address.
  Countdown countdown{};
};

struct Timers {
  // After any lockstep call.
  void note(space::Twin& leader, const broker::Capture& call, int64_t result);

  std::map<int, Countdown> interval_timers;  // By ITIMER_REAL and its kin.
  std::map<int, PosixTimer> posix_timers;    // By id.
  int64_t creations = 0;  // Each try uses up an id at most, and the first id is 0.
};

}  // namespace tandem::recovery
