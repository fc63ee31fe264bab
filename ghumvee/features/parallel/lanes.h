// ghumvee's view of the lanes and clocks of a domain with parallel threads (broker/clock_table.h).
// All that it reads here is hostile.
#pragma once

#include <memory>
#include <set>
#include <tuple>

#include "broker/clock_table.h"
#include "ghumvee/core/tasks/domain.h"
#include "ghumvee/platform/base/mapping.h"

namespace tandem::parallel {

using tasks::Domain;
using tasks::TaskId;

class Lanes {
 public:
  Lanes(int memory_fd, uint64_t ring_bytes, report::Stats& stats);

  // The stream of a new task. Its memory is wiped when the last reference goes.
  [[nodiscard]] std::shared_ptr<Domain> open(TaskId task, uint32_t followers, uint32_t tid);

  // For a task whose twins all hold the same clocks, and are stopped for good.
  void release_clocks(TaskId task, uint32_t replicas) const;
  // For one whose twins have died anywhere, while other tasks go on.
  void bury(TaskId task, const Domain& lane, uint32_t replicas);
  // Passes the tickets that dead tasks have left, if they are due.
  void pass_orphans();

 private:
  [[nodiscard]] broker::ClockTable& clock_table(uint32_t replica) const {
    return *reinterpret_cast<broker::ClockTable*>(start_ + broker::lanes::clock_table(replica));
  }
  void release(uint32_t replica, broker::ClockId clock) const;

  std::shared_ptr<Mapping> memory_;
  std::byte* start_;
  uint64_t ring_bytes_;
  report::Stats& stats_;
  TaskId highest_task_ = 0;
  std::set<std::tuple<uint32_t, broker::ClockId, uint32_t>> orphans_;  // Replica, clock and time.
};

}  // namespace tandem::parallel
