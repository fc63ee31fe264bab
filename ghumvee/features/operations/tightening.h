// A stricter policy for replicas that are running. Their seccomp filters cannot change, so this
// rewrites the route tables in their hidden memory.
#pragma once

#include <map>
#include <memory>

#include "ghumvee/core/tasks/world.h"

namespace tandem::operations {

// Describes the first call that `next` checks less than `present` does, if there is one.
std::optional<std::string> first_loosening(const broker::RouteTable& present,
                                           const broker::RouteTable& next);

// For each call, the stricter route of the two.
broker::RouteTable stricter_of(const broker::RouteTable& present, const broker::RouteTable& next);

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
