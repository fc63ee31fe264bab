// --hook: hands each divergence event to a command. A thread runs them one by one, so that no hook
// can hold up the monitor or a restart.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "ghumvee/formats/config/run_options.h"

namespace tandem::operations {

class Hook {
 public:
  explicit Hook(config::HookOptions options) : options_(std::move(options)) {}
  ~Hook() { finish(); }

  void hand_over(std::string event);
  // Waits for the events that are left, for one time limit in all.
  void finish();
  // What has gone wrong since the last call, in words.
  std::vector<std::string> take_failures();

 private:
  using Clock = std::chrono::steady_clock;

  void serve();
  // Throws Error unless the command succeeds in time.
  void run(const std::string& event, Clock::time_point deadline) const;

  const config::HookOptions options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> events_;
  std::vector<std::string> failures_;
  Clock::time_point ends_at_ = Clock::time_point::max();
  std::thread thread_;
};

}  // namespace tandem::operations
