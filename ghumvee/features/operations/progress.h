// Notices a leader that makes no call though somebody waits for it. An idle one is not stuck.
#pragma once

#include <chrono>
#include <map>

#include "ghumvee/core/tasks/world.h"

namespace tandem::operations {

class ProgressWatch {
 public:
  void look(tasks::World& world);
  [[nodiscard]] bool is_stuck() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Stream {
    uint64_t head = 0;
    uint32_t turn_timeouts = 0;
    uint32_t looks_with_work = 0;  // In a row, and with no record in between.
    bool has_moved = true;
    bool has_work = false;
  };

  Stream& stream_of(const tasks::Task& task) { return streams_[task.stream()]; }

  Clock::time_point next_look_;
  std::map<std::weak_ptr<tasks::Domain>, Stream, std::owner_less<>> streams_;
};

}  // namespace tandem::operations
