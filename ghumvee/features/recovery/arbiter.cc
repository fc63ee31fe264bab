#include "ghumvee/features/recovery/arbiter.h"

#include "broker/names.h"
#include "ghumvee/features/recovery/incident.h"

namespace tandem::recovery {
namespace {

using broker::RecordType;

constexpr size_t kRecordsOnEachSide = 8;

std::vector<PastRecord> records_around(const tasks::Domain& domain, uint64_t position) {
  constexpr std::array kTypeNames{"start", "enter", "result", "signal"};
  std::vector<PastRecord> past;
  for (tasks::StreamRecord& record : domain.records_around(position, kRecordsOnEachSide)) {
    const broker::RecordHeader& header = record.header;
    const auto type = static_cast<size_t>(header.type);
    if (type >= kTypeNames.size() || header.row >= broker::rows().size() ||
        header.route > broker::Route::Deny) {
      continue;
    }
    PastRecord& entry = past.emplace_back();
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

Eviction eviction_of(const tasks::World& world, Task& task, Twin& twin) {
  Eviction eviction;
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

class Arbiter final : public tasks::Feature {
 public:
  explicit Arbiter(tasks::World& world) : world_(world) {}

  void judge(Task& task, report::Reason reason, Decision& decision) override {
    const std::optional<Succession>& succession = incidents_of(world_).succession;
    const config::OnDivergence mode = world_.options.recovery.mode;
    const bool is_overdue = reason == report::Reason::Timeout;
    if (succession && succession->outvoted_in.contains(task.process.domain.get())) {
      decision = {Decision::Kind::Undecided};
    } else if (mode == config::OnDivergence::Vote) {
      decision = by_majority(task, decision.evicted, is_overdue);
    } else if (mode == config::OnDivergence::Failover) {
      decision = by_survival(task, decision.evicted, is_overdue);
    }
  }

  void on_parting(Task& task, tasks::Parting& parting) override {
    auto& [unreported, succession] = incidents_of(world_);
    Incident& incident = unreported.emplace_back();
    incident.divergence = std::move(parting.divergence);
    incident.cause = parting.cause;
    if (parting.decision.kind == Decision::Kind::Stop) return;
    if (const tasks::Domain* domain = task.stream().get()) {
      uint64_t position = domain->head();
      for (const Twin* follower : task.followers())
        position = std::min(position, domain->cursor(follower->replica.index));
      incident.records = records_around(*domain, position);
    }
    for (Twin* twin : task.crew) {
      const bool leads = twin->replica.leads();
      if ((parting.decision.evicted & tasks::bit_of(*twin)) == 0 || (leads && succession)) continue;
      incident.evictions.push_back(eviction_of(world_, task, *twin));
      if (leads) succession.emplace().incident = &incident;
    }
    if (parting.decision.voids_stream) succession->outvoted_in.insert(task.process.domain.get());
  }

 private:
  tasks::World& world_;
};

}  // namespace

std::unique_ptr<tasks::Feature> arbiter(tasks::World& world) {
  return std::make_unique<Arbiter>(world);
}

}  // namespace tandem::recovery
