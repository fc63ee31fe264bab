#include "ghumvee/features/operations/snapshot.h"

#include <sys/wait.h>

#include <algorithm>

namespace tandem::operations {
namespace {

void add_lag(Snapshot::Replica& replica, const tasks::Domain& domain, uint32_t now_ms) {
  const uint64_t cursor = domain.cursor(replica.index);
  replica.lag_bytes += std::max(domain.head(), cursor) - cursor;
  if (const std::optional<tasks::StreamRecord> record = domain.next_record(replica.index)) {
    const auto age = static_cast<int32_t>(now_ms - record->header.time_ms);
    replica.lag_ms = std::max<int64_t>(replica.lag_ms, age);
  }
}

// Only this thread reaps, so until it does, the pid of a living child stays that child's.
bool is_running_observer(const tasks::World& world, pid_t pid) {
  siginfo_t end{};
  return waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         getpgid(pid) == pid && !world.find(tracee::RealPid{pid});
}

}  // namespace

Snapshot::Snapshot(const Service& service) {
  for (const report::Stats& stats : {service.stats(), service.live_stats()}) {
    for (const report::RowStats& row : stats) {
      for (size_t route = 0; route < calls.size(); ++route)
        calls.at(route) += row.by_route.at(route).calls;
    }
  }
  tasks::World* world = service.world();
  if (world == nullptr || world->processes.empty()) return;
  processes = world->processes.size();
  for (const auto& [pid, process] : world->processes) tasks += process.tasks.size();

  for (size_t index = 0; index < service.observers().size(); ++index) {
    const pid_t pid = service.observers()[index];
    if (is_running_observer(*world, pid))
      observers.push_back({index + 1, pid, service.options.recording.observers.at(index).front()});
  }

  const std::set<const tasks::Domain*> domains = service.domains();
  for (const space::Replica& member : world->replicas) {
    if ((world->live_replicas() >> member.index & 1U) == 0) continue;
    Replica replica{member.index, raw(world->first_pid_of(member)), member.leads()};
    for (const tasks::Domain* domain : domains) {
      if (!replica.leads) add_lag(replica, *domain, world->clock.now_ms());
    }
    replicas.insert(replica.leads ? replicas.begin() : replicas.end(), replica);
  }
}

std::string_view name_of(Service::State state) {
  constexpr std::array<std::string_view, 6> kNames{"starting",   "running", "stopping",
                                                   "restarting", "stuck",   "unprotected"};
  return kNames.at(static_cast<size_t>(state));
}

}  // namespace tandem::operations
