// The JSON that events and stats consist of; docs/events.md is its reference. Each function gives
// one object on one line, in plain ASCII.
#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "broker/names.h"
#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/divergence_text.h"
#include "ghumvee/formats/report/event_log.h"

namespace tandem::report {
namespace {

using Json = nlohmann::ordered_json;
using broker::Route;
using broker::Row;

constexpr int kSchema = 1;
constexpr size_t kArgumentWidth = 256;
constexpr size_t kInputBytes = 1024;

std::string line_of(const Json& object) {
  return object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(time.tv_sec), time.tv_nsec / 1000);
}

Json heap_error_json(const HeapError& error) {
  Json object = {{"kind", error.name()}};
  if (!error.block) return object;
  object["size"] = error.block->size;
  object["allocated_at"] = printable(error.block->allocated_at);
  if (!error.block->freed_at.empty()) object["freed_at"] = printable(error.block->freed_at);
  return object;
}

Json account_json(const Account& account, const Comparison& comparison, size_t index) {
  Json object = {{"replica", account.replica}, {"pid", account.pid}, {"call", nullptr}};
  if (account.row != nullptr) {
    object["call"] = account.row->name;
    object["operation"] = account.row->operation;
    object["arguments"] = comparison.arguments(index, kArgumentWidth);
  }
  if (const std::string remark = comparison.remark(index); !remark.empty())
    object["happened"] = remark;
  object["backtrace"] = account.backtrace;
  if (!account.core_file.empty()) object["core"] = account.core_file;
  return object;
}

// Of a long input it has the start, or the part round the address.
Json suspect_json(const Suspect& suspect, bool shows_payloads) {
  Json object = {{"descriptor", suspect.descriptor},
                 {"peer", suspect.peer ? Json(suspect.peer->text()) : Json()},
                 {"certain", suspect.is_certain},
                 {"size", suspect.bytes.size()}};
  if (suspect.address_at) object["offset"] = *suspect.address_at;
  if (!shows_payloads) return object;
  const size_t end = suspect.address_at.value_or(0) + kInputBytes / 2;
  const size_t start = end - std::min(end, kInputBytes);
  object["bytes"] = printable(std::string_view(suspect.bytes).substr(start, kInputBytes));
  if (start != 0) object["bytes_from"] = start;
  return object;
}

Json difference_json(const FirstDifference& difference) {
  Json object = {{"argument", difference.argument}};
  if (!difference.part.empty()) object["part"] = difference.part;
  if (difference.offset) object["offset"] = *difference.offset;
  for (const auto& [replica, text] : difference.values) {
    object["values"].push_back({{"replica", replica}, {"value", text}});
  }
  return object;
}

// The calls of one operation on one route. An operation may have several rows.
struct Count {
  const Row* row;
  Route route;
  Tally tally{};
  broker::FdKinds kinds = 0;
};

Count& count_for(std::vector<Count>& counts, const Row& row, Route route) {
  const auto found = std::ranges::find_if(counts, [&](const Count& count) {
    return std::string_view(count.row->name) == row.name && count.route == route &&
           std::string_view(count.row->operation) == row.operation;
  });
  return found != counts.end() ? *found : counts.emplace_back(Count{&row, route});
}

std::vector<Count> busiest_first(const Stats& stats) {
  std::vector<Count> counts;
  for (size_t index = 0; index < std::min(stats.size(), broker::rows().size()); ++index) {
    for (size_t route = 0; route < broker::kRouteCount; ++route) {
      const Tally& tally = stats[index].by_route[route];
      if (tally.calls == 0) continue;
      Count& count = count_for(counts, broker::rows()[index], static_cast<Route>(route));
      count.tally.calls += tally.calls;
      count.tally.nanoseconds += tally.nanoseconds;
      count.kinds |= stats[index].kinds;
    }
  }
  std::ranges::stable_sort(counts, std::greater{},
                           [](const Count& count) { return count.tally.calls; });
  return counts;
}

Json kinds_json(broker::FdKinds kinds) {
  Json names = Json::array();
  for (size_t index = 0; index < broker::kFdKindCount; ++index) {
    const auto kind = static_cast<broker::FdKind>(index);
    if ((kinds & bit_of(kind)) != 0) names.push_back(name_of(kind));
  }
  return names;
}

void add_counts(Json& object, const Stats& stats, const RuleUses& rule_uses) {
  std::array<uint64_t, broker::kRouteCount> totals{};
  Json by_call = Json::array();
  for (const Count& count : busiest_first(stats)) {
    totals[static_cast<size_t>(count.route)] += count.tally.calls;
    by_call.push_back({{"call", count.row->name},
                       {"operation", count.row->operation},
                       {"route", name_of(count.route)},
                       {"calls", count.tally.calls},
                       {"nanoseconds", count.tally.nanoseconds},
                       {"kinds", kinds_json(count.kinds)}});
  }
  for (const Route route :
       {Route::Lockstep, Route::Confirm, Route::Deferred, Route::Relaxed, Route::Deny}) {
    object["calls"][std::string(name_of(route))] = totals[static_cast<size_t>(route)];
  }
  object["by_call"] = std::move(by_call);
  if (!rule_uses.empty()) object["rules"] = rule_uses;
}

}  // namespace

std::string event(std::string_view name, const Json& fields) {
  Json object = {{"schema", kSchema}, {"time", now()}, {"event", name}};
  object.update(fields);
  return line_of(object);
}

std::string divergence_event(const Divergence& divergence) {
  const Comparison comparison(divergence);
  Json fields = {{"assessment", name_of(assess(divergence))},
                 {"signature", signature_of(divergence)},
                 {"count", divergence.count},
                 {"call", nullptr},
                 {"reason", name_of(divergence.reason)},
                 {"summary", summary_of(divergence)}};
  if (comparison.row() != nullptr) fields["call"] = comparison.row()->name;
  if (!divergence.program.empty()) fields["program"] = printable(divergence.program);
  if (const auto difference = comparison.first_difference()) {
    fields["difference"] = difference_json(*difference);
  }
  if (divergence.heap_error) fields["heap_error"] = heap_error_json(*divergence.heap_error);
  if (divergence.may_be_race) fields["may_be_race"] = true;
  fields["replicas"] = Json::array();
  for (size_t index = 0; index < divergence.accounts.size(); ++index) {
    fields["replicas"].push_back(account_json(divergence.accounts[index], comparison, index));
  }
  fields["suspects"] = Json::array();
  for (const Suspect& suspect : divergence.suspects)
    fields["suspects"].push_back(suspect_json(suspect, divergence.shows_payloads));
  return event("divergence", fields);
}

std::string warning_event(std::string_view code, std::string_view text) {
  return event("warning", {{"code", code}, {"text", text}});
}

std::string exit_event(int status, const Stats& stats, const RuleUses& rule_uses) {
  Json fields = {{"status", status}};
  add_counts(fields, stats, rule_uses);
  return event("exit", fields);
}

std::string_view name_in(std::string_view line) {
  constexpr std::string_view kKey = R"("event":")";
  line.remove_prefix(line.find(kKey) + kKey.size());
  return line.substr(0, line.find('"'));
}

std::string stats_object(const Stats& stats, const RuleUses& rule_uses) {
  Json object = {{"schema", kSchema}};
  add_counts(object, stats, rule_uses);
  return line_of(object);
}

}  // namespace tandem::report
