#include "ghumvee/features/recovery/arbiter.h"

#include "broker/names.h"
#include "ghumvee/features/recovery/incident.h"

namespace tandem::recovery {
namespace {

using broker::RecordType;

constexpr ptrdiff_t kRecordsOnEachSide = 8;

std::vector<PastRecord> records_around(const tasks::Domain& domain, uint64_t position) {
  constexpr std::array kTypeNames{"start", "enter", "result", "signal"};
  std::vector<PastRecord> past;
  const std::vector<tasks::RecordView> records = domain.history(position, 256 * broker::kKiB);
  const auto middle = std::ranges::lower_bound(records, position, {}, &tasks::RecordView::position);
  for (const tasks::RecordView& record :
       std::ranges::subrange(std::ranges::prev(middle, kRecordsOnEachSide, records.begin()),
                             std::ranges::next(middle, kRecordsOnEachSide, records.end()))) {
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
    if (header.type == RecordType::Enter)
      entry.call.payload.assign(record.payload.begin(), record.payload.end());
    if (header.type == RecordType::Result) entry.result = header.value;
  }
  return past;
}

Remains remains_of(Task& task, Twin& twin) {
  Remains remains{&twin.replica, twin.process};
  const bool has_crashed = task.arrival_of(twin) == tasks::Arrival::Fault;
  remains.signal = has_crashed ? twin.tracee.signal_info().si_signo : SIGKILL;
  for (const Task& thread : task.process.tasks) {
    const Twin* own = thread.twin_of(twin.replica);
    if (own == nullptr || thread.has_exited()) continue;
    remains.threads.insert(&thread == &task ? remains.threads.begin() : remains.threads.end(),
                           {own->tracee.tid(), thread.state_address(*own)});
  }
  return remains;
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
    const Decision::Kind kind = parting.decision.kind;
    if (kind == Decision::Kind::Excuse && !parting.divergence) return;
    auto& [unreported, succession, caused_by_client_at] = incidents_of(world_);
    Incident& incident = unreported.emplace_back();
    incident.divergence = std::move(parting.divergence);
    incident.cause = parting.cause;
    incident.sequels = std::move(parting.sequels);
    if (kind == Decision::Kind::Excuse) return;
    if (kind != Decision::Kind::Evict) {
      for (Twin* twin : task.crew) keep_remains(incident, task, *twin);
      if (incident.divergence &&
          std::ranges::any_of(incident.divergence->suspects, &report::Suspect::is_client))
        caused_by_client_at = incident.began;
      return;
    }
    if (const tasks::Domain* domain = task.stream().get()) {
      uint64_t position = domain->head();
      for (const Twin* follower : task.followers())
        position = std::min(position, domain->cursor(follower->replica.index));
      incident.records = records_around(*domain, position);
    }
    for (Twin* twin : task.crew) {
      const bool leads = twin->replica.leads();
      if ((parting.decision.evicted & tasks::bit_of(*twin)) == 0 || (leads && succession)) continue;
      incident.evictions.push_back(
          {&twin->replica, raw(world_.first_pid_of(twin->replica)), leads});
      keep_remains(incident, task, *twin);
      if (leads) succession.emplace().incident = &incident;
    }
    if (parting.decision.voids_stream) succession->outvoted_in.insert(task.process.domain.get());
  }

 private:
  void keep_remains(Incident& incident, Task& task, Twin& twin) const {
    if (task.process.space && !world_.options.recovery.core_folder.empty())
      incident.remains.push_back(remains_of(task, twin));
  }

  tasks::World& world_;
};

}  // namespace

bool is_clients_doing(tasks::World& world) {
  const auto at = incidents_of(world).caused_by_client_at;
  return at && std::chrono::steady_clock::now() - *at < std::chrono::seconds(2);
}

std::unique_ptr<tasks::Feature> arbiter(tasks::World& world) {
  return std::make_unique<Arbiter>(world);
}

}  // namespace tandem::recovery
