#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ghumvee/features/recovery/incident.h"
#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/divergence_text.h"
#include "ghumvee/formats/report/event_log.h"
#include "ghumvee/formats/report/output.h"

namespace tandem::recovery {
namespace {

using Json = nlohmann::ordered_json;

Json record_json(const PastRecord& record, bool shows_payloads) {
  constexpr size_t kArgumentWidth = 64;
  Json object = {{"task", record.task}, {"type", record.type}};
  if (record.call.row == nullptr) return object;
  object["call"] = record.call.row->name;
  object["route"] = record.route;
  if (record.result) {
    object["result"] = *record.result;
  } else {
    report::Divergence alone;
    alone.shows_payloads = shows_payloads;
    alone.accounts = {record.call};
    object["arguments"] = report::Comparison(alone).arguments(0, kArgumentWidth);
  }
  return object;
}

void tell_of_eviction(const Incident& incident, const Eviction& eviction,
                      report::Reporter& reporter) {
  const uint32_t replica = eviction.replica->index;
  Json fields = {
      {"replica", replica},
      {"pid", eviction.pid},
      {"leader", eviction.was_leader},
      {"reason", incident.divergence ? name_of(incident.divergence->reason) : "request"}};
  if (!incident.cause.empty()) fields["cause"] = incident.cause;
  if (eviction.was_leader) fields["unchecked_calls"] = incident.unchecked_calls;
  const auto remains = std::ranges::find(incident.remains, eviction.replica, &Remains::replica);
  if (remains != incident.remains.end() && !remains->core_file.empty())
    fields["core"] = remains->core_file;
  fields["records"] = Json::array();
  for (const PastRecord& record : incident.records)
    fields["records"].push_back(record_json(record, reporter.shows_payloads()));
  reporter.event("eviction", fields);
  report::say({fmt::format("replica {} (pid {}) is dropped{}", replica, eviction.pid,
                           incident.failure.empty() ? "; the others go on" : "")});
}

void tell_of_divergence(const Incident& incident, report::Divergence& divergence,
                        report::Reporter& reporter) {
  for (const Remains& remains : incident.remains) {
    for (report::Account& account : divergence.accounts) {
      if (std::cmp_equal(account.replica, remains.replica->index))
        account.core_file = remains.core_file;
    }
  }
  divergence.count = reporter.events().sightings.add(signature_of(divergence), assess(divergence));
  reporter.divergence(divergence);
  for (const auto& sequel : incident.sequels) sequel(divergence);
}

}  // namespace

void tell_of(Incident& incident, report::Reporter& reporter) {
  if (incident.divergence) tell_of_divergence(incident, *incident.divergence, reporter);
  for (const Eviction& eviction : incident.evictions)
    tell_of_eviction(incident, eviction, reporter);
  for (const Remains& remains : incident.remains) {
    if (remains.core_error.empty()) continue;
    reporter.alert("no-core", fmt::format("replica {} left no core file: {}",
                                          remains.replica->index, remains.core_error));
  }
  if (!incident.failure.empty()) reporter.alert("no-failover", incident.failure);
  if (!incident.handover) return;
  const Handover& handover = *incident.handover;
  reporter.event("failover", {{"leader", handover.to},
                              {"replicas", handover.replicas},
                              {"microseconds", handover.took.count()}});
  report::say({fmt::format("replica {} (pid {}) is now the leader", handover.to,
                           handover.replicas.front())});
}

}  // namespace tandem::recovery
