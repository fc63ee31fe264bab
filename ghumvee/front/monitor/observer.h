// A live observer: a process of its own that replays the run's recording as it is made. So it can
// neither delay a call nor have an effect.
#pragma once

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/formats/recording/sink.h"

namespace tandem::monitor {

class Observer {
 public:
  // `index` counts from 1. Throws Error if its program is not there.
  Observer(tasks::World& world, size_t index);
  ~Observer() { kill(); }

  [[nodiscard]] const std::shared_ptr<recording::Sink>& sink() const { return sink_; }
  // Its processes form a group, which the first of them leads.
  [[nodiscard]] pid_t group() const { return group_; }
  // Reports what it has found, and drops it if it lags too far.
  void look();
  // After the end of the recording.
  void await_end(std::chrono::steady_clock::time_point deadline);

 private:
  [[nodiscard]] bool ends_within(std::chrono::milliseconds time) const;
  void pass_on_findings();
  void pass_on(const std::string& line);
  void drop(const std::string& why);
  void kill();

  tasks::World& world_;
  size_t index_;
  std::string name_;
  pid_t group_ = 0;
  std::shared_ptr<recording::Sink> sink_;
  UniqueFd process_;  // A pidfd, until it has ended.
  // Lines of JSON in a file, since a pipe could fill up while ghumvee waits for the observer.
  UniqueFd findings_;
  off_t findings_read_ = 0;
  bool has_finished_ = false;
};

}  // namespace tandem::monitor
