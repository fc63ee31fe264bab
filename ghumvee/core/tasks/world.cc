#include "ghumvee/core/tasks/world.h"

#include <unistd.h>

#include <algorithm>

namespace tandem::tasks {

World::World(const config::RunOptions& run_options, report::Reporter& run_reporter)
    : options(run_options),
      reporter(run_reporter),
      stats(broker::rows().size()),
      code_files(options.detours, {.orders_threads = options.threads.are_parallel,
                                   .detours_allocator = options.heap.is_diverse}),
      replicas(space::draw_replicas(
          options.replicas, options.window_tebibytes,
          options.layout == config::Layout::Kernel ? space::kHighWindowZone : space::kWindowZone)) {
}

const space::Replica& World::leader() const {
  return *std::ranges::find_if(replicas, &space::Replica::leads);
}

uint32_t World::live_replicas() const {
  uint32_t live = 0;
  for (const space::Replica& replica : replicas)
    live |= replica.standing != space::Standing::Evicted ? 1U << replica.index : 0;
  return live;
}

RealPid World::first_pid_of(const space::Replica& replica) const {
  if (processes.empty()) return {};
  const auto first = processes.find(first_process);
  return (first == processes.end() ? processes.begin() : first)->second.real_pids.at(replica.index);
}

std::optional<TwinRef> World::find(RealPid tid) const {
  const auto found = twins_.find(tid);
  return found == twins_.end() ? std::nullopt : std::optional(found->second);
}

Task* World::find(VisiblePid tid) const {
  const std::optional<TwinRef> ref = find(pids.real(tid));
  return ref && ref->twin->replica.leads() ? ref->task : nullptr;
}

std::vector<Process*> World::domain_of(const Process& process) {
  std::vector<Process*> members;
  for (auto& [pid, other] : processes) {
    if (&other == &process || (process.domain && other.domain == process.domain))
      members.push_back(&other);
  }
  return members;
}

bool World::is_hidden(pid_t pid) const {
  const std::optional<TwinRef> ref = find(RealPid{pid});
  if (ref) return !ref->twin->replica.leads();
  return pid > 0 && (tgkill(getpid(), pid, 0) == 0 || owner_of(RealPid{pid}) != nullptr);
}

Feature* World::owner_of(RealPid pid) const {
  const auto found =
      std::ranges::find_if(features, [pid](const Feature* feature) { return feature->owns(pid); });
  return found == features.end() ? nullptr : *found;
}

bool World::let_go(Process& process) {
  return std::ranges::all_of(features, [&](Feature* feature) { return feature->let_go(process); });
}

Twin& World::add_twin(Task& task, const space::Replica& replica, RealPid tid) {
  task.twins.push_back(
      {replica, task.process.real_pids.at(replica.index), tracee::Tracee(reaper, tid)});
  Twin& twin = task.twins.back();
  task.crew.push_back(&twin);
  twins_.insert_or_assign(tid, TwinRef{&task, &twin});
  return twin;
}

void World::rename(TwinRef ref, RealPid tid) {
  twins_.erase(ref.twin->tracee.tid());
  ref.twin->tracee.rename(tid);
  twins_.insert_or_assign(tid, ref);
}

void World::remove(Task& task) {
  for (const Twin& twin : task.twins) {
    const auto found = twins_.find(twin.tracee.tid());
    if (found != twins_.end() && found->second.twin == &twin) twins_.erase(found);
  }
  if (task.tid() != task.process.pid) pids.forget(task.tid());
  tell(&Feature::on_task_end, task);
  if (task.id != 0) task.process.domain->remove_task(task.id);
  if (task.process.space) task.process.space->hidden.free_slot(task.slot);
  task.process.tasks.remove_if([&task](const Task& other) { return &other == &task; });
}

// By pid, because a task that goes on may add and remove others.
void World::poke_all() {
  std::vector<RealPid> waiting;
  for (const auto& [tid, ref] : twins_) {
    if (ref.twin->replica.leads()) waiting.push_back(tid);
  }
  for (const RealPid tid : waiting) {
    if (const std::optional<TwinRef> ref = find(tid)) ref->task->poke();
  }
}

void World::drop(const space::Replica& replica) {
  replicas.at(replica.index).evict();
  const auto is_dropped = [&replica](const Twin* twin) { return &twin->replica == &replica; };
  std::erase_if(twins_, [&](const auto& entry) { return is_dropped(entry.second.twin); });
  for (auto& [pid, process] : processes) {
    process.kill_in(1U << replica.index);
    if (process.domain) process.domain->drop_follower(replica.index);
    for (Task& task : process.tasks) {
      if (task.own_stream) task.own_stream->drop_follower(replica.index);
      std::erase_if(task.crew, is_dropped);
      std::erase_if(task.before_yield, [&](const auto& entry) { return is_dropped(entry.first); });
      task.arrivals.at(replica.index) = Arrival::None;
    }
  }
}

void World::kill_leader() const {
  for (const auto& [pid, process] : processes) {
    if (!process.life.is_ending() && !process.life.is_executing())
      process.kill_in(1U << leader().index);
  }
}

void World::kill_all() const {
  for (const auto& [pid, process] : processes) process.kill_in(live_replicas());
}

}  // namespace tandem::tasks
