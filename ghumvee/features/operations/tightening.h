// A stricter policy for replicas that are running. Their seccomp filters cannot change, so this
// rewrites the route tables in their hidden memory.
#pragma once

#include <map>
#include <memory>

#include "ghumvee/core/tasks/world.h"

namespace tandem::operations {

struct LooserPolicy : std::runtime_error {
  using runtime_error::runtime_error;
};

// The run's policy with the routes and clauses of `next`. If one of those is looser, this throws
// LooserPolicy or keeps the stricter one. The lead and the temporal rule stay as they are.
policies::Policy tightened(const config::RunOptions& run, policies::Policy next,
                           bool keeps_stricter);

// A follower checks each record's route against its own table. So the leader's table changes
// first, and the followers' once they are past all that the leader may have routed by the old one.
class Tightening {
 public:
  // Call this after the routes in `world.options` have changed.
  void begin(tasks::World& world);
  void advance(tasks::World& world);
  [[nodiscard]] bool is_under_way() const { return is_under_way_; }

 private:
  // Where the stream ended when a leader got the new table.
  struct Mark {
    std::weak_ptr<tasks::Domain> domain;
    uint32_t leader = 0;
    uint64_t head = 0;
    std::map<tasks::TaskId, uint64_t> lanes{};  // The heads of parallel tasks.
  };

  // True if all replicas of the process have the table.
  bool advance(tasks::Process& process, const broker::RouteTable& routes, bool may_write);

  std::map<tasks::VisiblePid, Mark> marks_;
  bool is_under_way_ = false;
};

}  // namespace tandem::operations
