// A thread that follows the records of one recorded task.
#pragma once

#include "ghumvee/features/replay/thread.h"

namespace tandem::replay {

using recording::Record;
using recording::Type;

class Follower {
 public:
  virtual ~Follower() = default;

  // False if it cannot follow. It is then left where it has parted from the recording.
  bool follow(const Record& record);
  // Null if it is not in such a call.
  virtual std::unique_ptr<Follower> clone(const recording::CloneNote& child) = 0;
  // Runs on where the recording has no further call of the task.
  virtual void run_past_the_end() = 0;

  [[nodiscard]] Thread& thread() { return *thread_; }

 protected:
  Follower(std::unique_ptr<Thread> thread, Clock::duration least_patience)
      : thread_(std::move(thread)), least_patience_(least_patience) {}

  virtual bool on_enter(const Record& record) = 0;
  // `result` is that of the whole call, if it came in several parts.
  virtual bool on_result(const Record& record, int64_t result) = 0;
  virtual bool on_other(const Record& record) = 0;
  // Whether the thread's pending call is the recorded one.
  [[nodiscard]] virtual bool is_in_step() const = 0;

  // How long the recorded task has taken to get to the record at hand.
  [[nodiscard]] Clock::duration time_taken() const { return time_taken_; }
  // For the way to its next call.
  [[nodiscard]] Clock::duration patience() const;
  [[nodiscard]] Clock::duration least_patience() const { return least_patience_; }
  // After an epoll_ctl that went well. `entered` is the recorded call.
  void note_epoll_cookie(ByteView entered);

 private:
  void leave_remainder(const Record& record);

  std::unique_ptr<Thread> thread_;
  Clock::duration least_patience_;
  Clock::duration time_taken_{};
  std::optional<uint32_t> last_ms_;
  bool continues_ = false;
  int64_t moved_ = 0;
};

}  // namespace tandem::replay
