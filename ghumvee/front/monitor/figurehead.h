// Replicas die with their monitor, so a tandem that is to end before them must be two processes.
// The one that was started stays behind as a figurehead, and the monitor runs in its child.
#pragma once

#include <sys/signalfd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <optional>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::monitor {

class Figurehead {
 public:
  // Returns in the child only, which dies with the figurehead. That passes on signals and
  // notifications, and ends as the child does. Throws Error.
  Figurehead();

  [[nodiscard]] int descriptor() const { return line_.get(); }  // Readable for `take_signal`.
  // The next signal that was sent to the figurehead, and not to the monitor too.
  std::optional<signalfd_siginfo> take_signal();
  // For a signal that was sent to the monitor: whether the figurehead has already passed it on.
  bool is_copy(const signalfd_siginfo& signal) { return is_second(signal, direct_, passed_on_); }

  // Has it end with this status, as wait gives it: at once, or when the monitor has.
  void end_now(int status);
  void end_after_monitor(int status);

 private:
  struct Sending {
    uint32_t sender = 0;
    std::chrono::steady_clock::time_point time;
  };
  using Sendings = std::array<Sending, NSIG>;

  static bool is_second(const signalfd_siginfo& signal, Sendings& this_way, Sendings& other_way);

  UniqueFd line_;
  Sendings direct_{};
  Sendings passed_on_{};
};

}  // namespace tandem::monitor
