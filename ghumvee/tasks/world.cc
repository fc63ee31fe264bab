#include "ghumvee/tasks/world.h"

#include <unistd.h>

#include <algorithm>

namespace tandem::tasks {

World::World(const config::RunOptions& run_options, report::Reporter& run_reporter)
    : options(run_options),
      reporter(run_reporter),
      stats(broker::rows().size()),
      code_files(options.detours),
      replicas(space::draw_replicas(options.replicas)),
      live_replicas((1U << options.replicas) - 1) {}

std::optional<TwinRef> World::find(RealPid tid) const {
  const auto found = twins_.find(tid);
  return found == twins_.end() ? std::nullopt : std::optional(found->second);
}

Task* World::find(VisiblePid tid) const {
  const std::optional<TwinRef> ref = find(RealPid{raw(tid)});
  return ref && ref->twin->replica.leads() ? ref->task : nullptr;
}

bool World::is_hidden(pid_t pid) const {
  const std::optional<TwinRef> ref = find(RealPid{pid});
  if (ref) return !ref->twin->replica.leads();
  return pid > 0 &&
         (tgkill(getpid(), pid, 0) == 0 || std::ranges::count(observer_groups, getpgid(pid)) != 0);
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

void World::evict(uint32_t replica) {
  if ((live_replicas >> replica & 1U) == 0) return;
  live_replicas &= ~(1U << replica);
  const auto is_evicted = [replica](const Twin* twin) { return twin->replica.index == replica; };
  std::erase_if(twins_, [&](const auto& entry) { return is_evicted(entry.second.twin); });
  pid_t named = 0;
  for (auto& [pid, process] : processes) {
    const pid_t real_pid = raw(process.real_pids.at(replica));
    if (real_pid != 0 && (process.dead_replicas >> replica & 1U) == 0) kill(real_pid, SIGKILL);
    if (named == 0 || pid == first_process) named = real_pid;
    if (process.domain) process.domain->drop_follower(replica);
    for (Task& task : process.tasks) std::erase_if(task.crew, is_evicted);
  }
  reporter.eviction(static_cast<int>(replica), named);
}

void World::kill_all() {
  for (const auto& [pid, process] : processes) {
    const uint32_t alive = live_replicas & ~process.dead_replicas;
    for (const space::Replica& replica : replicas) {
      const pid_t real_pid = raw(process.real_pids.at(replica.index));
      if (real_pid != 0 && (alive >> replica.index & 1U) != 0) kill(real_pid, SIGKILL);
    }
  }
}

}  // namespace tandem::tasks
