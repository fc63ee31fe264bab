#include "ghumvee/features/parallel/parallel_threads.h"

#include <algorithm>

#include "ghumvee/core/space/shared_file.h"
#include "ghumvee/features/parallel/lanes.h"

namespace tandem::parallel {
namespace {

using tasks::Task;

// Attached to each task, and laid out as in its TaskState.
struct Company {
  bool is_parallel = false;    // Others of its domain may run while it does,
  bool replays_order = false;  // and the run has followers to repeat that.
};
static_assert(offsetof(broker::TaskState, replays_order) ==
              offsetof(broker::TaskState, is_parallel) + 1);

std::optional<Lanes>& lanes_of(const tasks::Process& process) {
  return process.domain->attached.of<std::optional<Lanes>>();
}

// The parent has been alone so far, and so it has had no need to tell the agent anything.
void end_solitude(Task& parent) {
  const Company& company = parent.attached.of<Company>() = {true, !parent.followers().empty()};
  for (space::Twin* twin : parent.crew) {
    twin->tracee.memory().store(
        parent.state_address(*twin) + offsetof(broker::TaskState, is_parallel), company);
    space::HiddenRegion::set_ordering(*twin, parent.slot, company.replays_order);
  }
}

class ParallelThreads final : public tasks::Feature {
 public:
  explicit ParallelThreads(tasks::World& world) : world_(world) {}

  void on_clone(Task& parent, Task& child, const clone_args& request) override {
    const bool was_parallel = parent.attached.of<Company>().is_parallel;
    const bool shares_space = child.process.space == parent.process.space;
    if (was_parallel && !shares_space) child.process.space->hidden.drop_spills(child.crew);
    if (child.process.domain != parent.process.domain) return;
    if (!was_parallel && (request.flags & CLONE_VFORK) != 0) return;
    world_.may_have_races = true;
    if (shares_space) parent.process.space->patcher.keep_call_sites(true);
    if (!was_parallel) end_solitude(parent);
    child.attached.of<Company>() = parent.attached.of<Company>();
  }

  void on_start(Task& task, broker::TaskState& state) override {
    std::optional<Lanes>& lanes = lanes_of(task.process);
    if (!lanes) map_lanes(task);
    if (!lanes) return;
    uint32_t followers = 0;
    for (const space::Twin* follower : task.followers()) followers |= tasks::bit_of(*follower);
    task.own_stream = lanes->open(task.id, followers, raw(task.tid()));
    task.process.space->hidden.open_lanes_up_to(task.crew, task.id);
    state.has_lane = true;
    state.is_parallel = task.attached.of<Company>().is_parallel;
    state.replays_order = task.attached.of<Company>().replays_order;
  }

  void on_thread_exit(Task& task) override {
    if (task.attached.of<Company>().is_parallel)
      lanes_of(task.process)->release_clocks(task.id, world_.live_replicas());
  }

  void on_task_end(Task& task) override {
    const std::shared_ptr<Domain> lane = std::move(task.own_stream);
    if (!std::exchange(task.attached.of<Company>(), {}).is_parallel || !lane) return;
    const auto has_strayed = [](const broker::FollowerState& follower) {
      return follower.spurious_steps != 0;
    };
    if (std::ranges::any_of(lane->state().follower, has_strayed)) {
      world_.reporter.warning("spurious-steps",
                              "a thread took a lock or made a harmless call in some replicas only, "
                              "which a data race explains");
    }
    lanes_of(task.process)->bury(task.id, *lane, world_.live_replicas());
  }

  void look() override {
    for (const auto& [pid, process] : world_.processes) {
      if (process.domain && lanes_of(process)) lanes_of(process)->pass_orphans();
    }
  }

 private:
  void map_lanes(Task& task) {
    space::HiddenRegion& hidden = task.process.space->hidden;
    const auto file =
        space::SharedFile::create(task.crew, hidden, "tandem-domain", broker::lanes::kBytes);
    if (!file && task.leader().tracee.is_gone()) return;
    if (!file)
      throw Error("cannot create the threads' streams: the program has no descriptor to spare");
    hidden.reserve_lanes(task.crew, *file);
    file->close_in(task.crew);
    lanes_of(task.process)
        .emplace(file->own.get(), world_.options.policy.lead.buffer_bytes, world_.stats);
    task.process.domain->reuses_ids = true;  // The lowest lanes are mapped already.
  }

  tasks::World& world_;
};

}  // namespace

std::unique_ptr<tasks::Feature> parallel_threads(tasks::World& world) {
  if (!world.options.threads.are_parallel) return nullptr;
  return std::make_unique<ParallelThreads>(world);
}

}  // namespace tandem::parallel
