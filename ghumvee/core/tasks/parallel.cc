#include "ghumvee/core/tasks/parallel.h"

#include <algorithm>
#include <cstddef>

#include "ghumvee/core/tasks/lanes.h"

namespace tandem::tasks {

void open_lane(Task& task) {
  Lanes* lanes = task.process.domain->lanes.get();
  if (lanes == nullptr) return;
  uint32_t followers = 0;
  for (const Twin* follower : task.followers()) followers |= 1U << follower->replica.index;
  task.lane = lanes->open(task.id, followers, raw(task.tid()));
  task.process.space->hidden.open_lanes_up_to(task.crew, task.id);
}

void close_lane(World& world, Task& task) {
  const std::shared_ptr<Domain> lane = std::move(task.lane);
  task.replays_order = false;
  if (!std::exchange(task.is_parallel, false) || !lane) return;
  const auto has_strayed = [](const broker::FollowerState& follower) {
    return follower.spurious_steps != 0;
  };
  if (std::ranges::any_of(lane->state().follower, has_strayed)) {
    world.reporter.warning("spurious-steps",
                           "a thread took a lock or made a harmless call in some replicas only, "
                           "which a data race explains");
  }
  task.process.domain->lanes->bury(task.id, *lane, world.live_replicas());
}

// The parent has been alone so far, and so it has had no need to tell the agent anything.
void run_side_by_side(World& world, Task& parent, Task& child) {
  if (!parent.lane) return;
  world.may_have_races = true;
  if (child.process.space == parent.process.space)
    parent.process.space->patcher.keep_call_sites(true);
  if (!std::exchange(parent.is_parallel, true)) {
    parent.replays_order = !parent.followers().empty();
    for (Twin* twin : parent.crew) {
      static_assert(offsetof(broker::TaskState, replays_order) ==
                    offsetof(broker::TaskState, is_parallel) + 1);
      twin->tracee.memory().store(
          parent.state_address(*twin) + offsetof(broker::TaskState, is_parallel),
          std::array{true, parent.replays_order});
      space::HiddenRegion::set_ordering(*twin, parent.slot, parent.replays_order);
    }
  }
  child.is_parallel = true;
  child.replays_order = parent.replays_order;
}

void release_clocks(const World& world, const Task& task) {
  if (task.is_parallel) task.process.domain->lanes->release_clocks(task.id, world.live_replicas());
}

bool are_lanes_checked(const Process& process) {
  return std::ranges::all_of(process.tasks, [](const Task& task) {
    return !task.lane || task.lane->followers_have_reached(task.lane->head());
  });
}

}  // namespace tandem::tasks
