// Everything that one set of replicas consists of.
#pragma once

#include <map>
#include <unordered_map>

#include "ghumvee/core/space/loader.h"
#include "ghumvee/core/tasks/feature.h"
#include "ghumvee/core/tasks/task.h"
#include "ghumvee/core/tasks/tick_clock.h"
#include "ghumvee/formats/config/run_options.h"
#include "ghumvee/formats/report/reporter.h"

namespace tandem::tasks {

// Thrown to end the run at once, when the reason has been reported.
struct Stopped {
  int status;
};

struct TwinRef {
  Task* task;
  Twin* twin;
};

// The followers' copies of a child that has ended, until the leader's parent has waited for it.
struct Zombie {
  VisiblePid parent{};
  PerReplica<RealPid> real_pids{};
  int status = 0;  // The leader's.
};

struct World {
  World(const config::RunOptions& run_options, report::Reporter& run_reporter);

  [[nodiscard]] const space::Replica& leader() const;
  [[nodiscard]] bool is_between_leaders() const {
    return leader().standing == space::Standing::Deposed;
  }
  // One bit for each that has not been evicted.
  [[nodiscard]] uint32_t live_replicas() const;
  [[nodiscard]] uint32_t followers() const { return live_replicas() & ~(1U << leader().index); }
  // Of the first process, or of another if that has ended.
  [[nodiscard]] RealPid first_pid_of(const space::Replica& replica) const;
  [[nodiscard]] std::optional<TwinRef> find(RealPid tid) const;
  [[nodiscard]] Task* find(VisiblePid tid) const;
  // This process, and those that share its domain.
  [[nodiscard]] std::vector<Process*> domain_of(const Process& process);
  // The real pid of a follower, of a feature's process or of a thread of ghumvee, which the program
  // must not reach.
  [[nodiscard]] bool is_hidden(pid_t pid) const;
  [[nodiscard]] Feature* owner_of(RealPid pid) const;
  template <typename Point, typename... Arguments>
  void tell(Point point, Arguments&&... arguments) const {
    for (Feature* feature : features) (feature->*point)(arguments...);
  }
  // Asks every feature; see Feature::let_go.
  bool let_go(Process& process);

  Twin& add_twin(Task& task, const space::Replica& replica, RealPid tid);
  void rename(TwinRef ref, RealPid tid);
  void remove(Task& task);

  // For the tasks that wait for something other than their own twins.
  void poke_all();
  // Kills a replica, and forgets it.
  void drop(const space::Replica& replica);
  // A process that is ending anyway, or that is in exec, is left to finish that.
  void kill_leader() const;
  // SIGKILL to every replica. They are reaped by whoever catches Stopped.
  void kill_all() const;

  const config::RunOptions& options;
  report::Reporter& reporter;
  std::vector<Feature*> features;
  report::Stats stats;
  TickClock clock;
  tracee::Reaper reaper;
  image::CodeFiles code_files;
  std::vector<space::Replica> replicas;

  std::map<VisiblePid, Process> processes;
  std::map<VisiblePid, Zombie> zombies;
  PidAliases pids;
  VisiblePid first_process{};
  bool may_have_races = false;  // Tasks that share memory have run at the same time.
  std::optional<int> status;    // The first process's, as tandem will exit with it.
  Attachments attached;         // Last, because what is attached may refer to all the rest.

 private:
  std::unordered_map<RealPid, TwinRef> twins_;
};

}  // namespace tandem::tasks
