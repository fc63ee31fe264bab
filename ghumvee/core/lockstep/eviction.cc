#include "ghumvee/core/lockstep/eviction.h"

#include "broker/names.h"

namespace tandem::lockstep {
namespace {

using broker::RecordType;
using tasks::Task;
using tasks::Twin;

constexpr size_t kRecordsOnEachSide = 8;

std::vector<tasks::PastRecord> records_around(const tasks::Domain& domain, uint64_t position) {
  constexpr std::array kTypeNames{"start", "enter", "result", "signal"};
  std::vector<tasks::PastRecord> past;
  for (tasks::StreamRecord& record : domain.records_around(position, kRecordsOnEachSide)) {
    const broker::RecordHeader& header = record.header;
    const auto type = static_cast<size_t>(header.type);
    if (type >= kTypeNames.size() || header.row >= broker::rows().size() ||
        header.route > broker::Route::Deny) {
      continue;
    }
    tasks::PastRecord& entry = past.emplace_back();
    entry.type = kTypeNames.at(type);
    entry.task = header.task;
    if (header.type != RecordType::Enter && header.type != RecordType::Result) continue;
    entry.call.row = &broker::rows()[header.row];
    entry.route = name_of(header.route);
    if (header.type == RecordType::Enter) entry.call.payload = std::move(record.payload);
    if (header.type == RecordType::Result) entry.result = header.value;
  }
  return past;
}

tasks::Eviction eviction_of(const tasks::World& world, Task& task, Twin& twin) {
  tasks::Eviction eviction;
  eviction.replica = &twin.replica;
  eviction.pid = raw(world.first_pid_of(twin.replica));
  eviction.was_leader = twin.replica.leads();
  eviction.process = twin.process;
  if (!task.process.space || world.options.recovery.core_folder.empty()) return eviction;
  const bool has_crashed = task.arrival_of(twin) == tasks::Arrival::Fault;
  eviction.signal = has_crashed ? twin.tracee.signal_info().si_signo : SIGKILL;
  for (const Task& thread : task.process.tasks) {
    const Twin* own = thread.twin_of(twin.replica);
    if (own == nullptr || thread.has_exited()) continue;
    eviction.threads.insert(&thread == &task ? eviction.threads.begin() : eviction.threads.end(),
                            {own->tracee.tid(), thread.state_address(*own)});
  }
  return eviction;
}

}  // namespace

void evict_replicas(tasks::World& world, tasks::Incident& incident, Task& task,
                    Offenders replicas) {
  if (const tasks::Domain* domain = task.stream().get()) {
    uint64_t position = domain->head();
    for (const Twin* follower : task.followers())
      position = std::min(position, domain->cursor(follower->replica.index));
    incident.records = records_around(*domain, position);
  }
  for (Twin* twin : tasks::Crew(task.crew)) {
    if ((replicas & bit_of(*twin)) == 0 || (twin->replica.leads() && world.succession)) continue;
    incident.evictions.push_back(eviction_of(world, task, *twin));
    if (twin->replica.leads()) {
      world.succession.emplace().incident = &incident;
      world.kill_leader();
    } else {
      world.drop(twin->replica);
    }
  }
}

}  // namespace tandem::lockstep
