// The end of tracees, and with them of tasks and processes.
#include <fmt/core.h>

#include <algorithm>

#include "ghumvee/core/lockstep/accounts.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/core/tasks/thread_words.h"
#include "ghumvee/features/recovery/belongings.h"
#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/front/monitor/stops.h"
#include "ghumvee/platform/base/processes.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::monitor {
namespace {

using tasks::Process;
using tasks::Task;
using tasks::Twin;
using tasks::World;

bool is_over(const World& world, uint32_t dead_replicas) {
  return (world.live_replicas() & ~dead_replicas) == 0;
}

bool is_drained(const Process& process) {
  return (!process.domain || process.domain->followers_have_reached(*process.drain_to)) &&
         std::ranges::all_of(process.tasks, [](const Task& task) {
           return !task.own_stream ||
                  task.own_stream->followers_have_reached(task.own_stream->head());
         });
}

bool shares_memory(const Process& process) {
  return process.space && process.space->layout.has_shared_memory();
}

void abandon_mutexes_in_followers(const Process& process) {
  if (!shares_memory(process)) return;
  for (const Task& task : process.tasks) {
    for (const Twin* follower : task.followers()) tasks::abandon_robust_mutexes(task, *follower);
  }
}

// The leader may have been killed between its last record and waking the followers for it.
void begin_drain(Process& process) {
  process.drain_to = process.domain ? process.domain->head() : 0;
  if (process.domain) process.domain->ring_followers();
  for (const Task& task : process.tasks) {
    if (task.own_stream) task.own_stream->ring_followers();
  }
}

// A signal that ends the leader is an input to the program, since that is the pid that it has.
void handle_leader_end(World& world, Process& process, int status) {
  if (process.life.is_exiting() && WIFSIGNALED(status) && world.options.recovery.replaces_leader())
    status = process.life.agreed_status();
  recovery::belongings_of(process).keeper.reset();
  process.life.note_leaders_end(status);
  world.tell(&tasks::Feature::on_death, process, status);
  if (process.pid == world.first_process && !world.status) world.status = exit_status_for(status);
  if (!process.life.is_exiting()) begin_drain(process);
  // The kernel has marked the leader's, and the next holder of the turn will look at them.
  if (process.drain_to && is_drained(process)) abandon_mutexes_in_followers(process);
  for (Task& task : process.tasks) {
    task.cancel();
    if (!process.domain || process.domain->turn_holder() != task.id) continue;
    if (!process.life.is_exiting() && process.domain.use_count() > 1 && shares_memory(process) &&
        (process.domain->state().turn & broker::turn::kInKernel) == 0) {
      world.reporter.warning("torn-memory",
                             "a process was killed while it ran, so the memory that it shared "
                             "may now differ between the replicas");
    }
    process.domain->release_turn(task.id);
  }
}

void kill_followers(World& world, Process& process) {
  process.drain_to.reset();
  abandon_mutexes_in_followers(process);
  if (shares_memory(process)) tasks::rouse_waiters(world, process);
  for (const space::Replica& replica : world.replicas) {
    const bool has_started = raw(process.real_pids.at(replica.index)) != 0;
    if (!has_started) process.dead_replicas |= 1U << replica.index;
  }
  process.kill_in(world.live_replicas());
}

tasks::VisiblePid parent_of(const World& world, tasks::VisiblePid pid) {
  return world.pids.visible(tasks::RealPid(parent_pid_of(raw(world.pids.real(pid))).value_or(0)));
}

void forget(World& world, Process& process) {
  while (!process.tasks.empty()) world.remove(process.tasks.front());
  if (process.domain) process.domain->rouse_followers();
  const tasks::VisiblePid pid = process.pid;
  const auto parent = world.processes.find(process.parent);
  if (parent != world.processes.end() && parent->second.actions->reaps_children_itself()) {
    world.zombies[pid] = {process.parent, process.real_pids, process.life.leader_status()};
  }
  world.processes.erase(pid);

  // Its children go to a subreaper, which may be another process of the program.
  for (auto& [child, orphan] : world.processes) {
    if (orphan.parent == pid) orphan.parent = parent_of(world, child);
  }
  for (auto& [child, zombie] : world.zombies) {
    if (zombie.parent == pid) zombie.parent = parent_of(world, child);
  }
  std::erase_if(world.zombies,
                [&](const auto& entry) { return !world.processes.contains(entry.second.parent); });
}

}  // namespace

bool handle_fall(World& world, tasks::TwinRef ref, tracee::Stop stop) {
  Task& task = *ref.task;
  Twin& twin = *ref.twin;
  Process& process = task.process;
  const bool is_replaceable = world.options.recovery.replaces_leader() && task.crew.size() > 1;
  if (twin.replica.leads() ? !is_replaceable : !stop.is_exit()) return false;
  // Exec ends the other threads with status 0.
  if (process.life.is_ending() || task.has_exited() ||
      (process.life.is_executing() && !twin.tracee.has_fallen() &&
       (stop.is_exit() ? tracee::Tracee(world.reaper, stop.tid).event_message() : stop.status) ==
           0)) {
    return false;
  }

  twin.tracee.note(stop);
  if (stop.is_death() && twin.tracee.tid() == twin.process)
    process.dead_replicas |= lockstep::bit_of(twin);
  if (twin.replica.leads()) tasks::keep_result(twin);
  if (!twin.replica.leads() || !world.is_between_leaders())
    lockstep::fail(world, task, twin, report::Reason::Crash, "was killed by SIGKILL");
  if (!twin.replica.leads()) recovery::release_unless_evidence(world, stop.tid);
  task.poke();
  return true;
}

void handle_death(World& world, tasks::TwinRef ref, int status) {
  Task& task = *ref.task;
  const Twin& twin = *ref.twin;
  Process& process = task.process;
  const uint32_t bit = lockstep::bit_of(twin);
  task.dead_twins |= bit;
  if (twin.replica.leads()) task.cancel();

  // Only a main thread's death, which comes last, says how the process has ended.
  if (twin.tracee.tid() != twin.process) {
    // One that has ended its whole process keeps the turn until then.
    if (task.has_exited() && !process.life.is_exiting() && is_over(world, task.dead_twins))
      world.remove(task);
    return;
  }
  process.dead_replicas |= bit;
  if (twin.replica.leads()) return handle_leader_end(world, process, status);
  if (process.life.is_exiting() || process.life.is_being_killed() ||
      (process.life.has_leader_ended() && !process.drain_to))
    return;
  lockstep::fail(world, task, *ref.twin,
                 WIFSIGNALED(status) ? report::Reason::Crash : report::Reason::Exit,
                 WIFSIGNALED(status) ? "was killed by " + report::signal_name(WTERMSIG(status))
                                     : fmt::format("exited with status {}", WEXITSTATUS(status)));
}

bool settle_deaths(World& world) {
  bool is_draining = false;
  std::vector<Process*> ended;
  for (auto& [pid, process] : world.processes) {
    if (process.drain_to && is_drained(process)) kill_followers(world, process);
    is_draining = is_draining || process.drain_to;
    if (!is_over(world, process.dead_replicas)) continue;
    if (world.let_go(process)) {
      ended.push_back(&process);
    } else {
      is_draining = true;
    }
  }
  for (Process* process : ended) forget(world, *process);
  if (!ended.empty()) world.poke_all();
  return is_draining;
}

}  // namespace tandem::monitor
