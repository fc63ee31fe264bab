#include "ghumvee/formats/report/reporter.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <nlohmann/json.hpp>
#include <unordered_set>
#include <utility>

#include "ghumvee/formats/report/divergence_text.h"
#include "ghumvee/formats/report/event_log.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/formats/report/value_text.h"
#include "ghumvee/platform/base/error.h"

namespace tandem::report {
namespace {

// A program can provoke any number of distinct reports, so each sort has a ration.
constexpr size_t kRation = 1024;

// The reports of one sort that were made already.
struct Reported {
  std::string_view sort;
  std::unordered_set<size_t> hashes{};
  bool is_exhausted = false;
};

// Whoever ends a program with a signal other than these has meant to.
bool is_programs_failure(int status) {
  constexpr int kBySignal = 128;
  if (status > kBySignal && status < kBySignal + NSIG)
    return status == kBySignal + SIGABRT || status == kBySignal + SIGSEGV;
  return status != 0 && status != kDiverged && status != kOwnError;
}

// An operation that the table lacks goes by its code. Other arguments stay out of the log, since
// they may be addresses.
std::string operation_of(const broker::Row& row, const broker::Arguments& arguments) {
  if (*row.operation != '\0') return row.operation;
  const auto first = std::ranges::find(broker::rows(), row.number, &broker::Row::number);
  if (first == broker::rows().end() || first->selectors[0].arg == broker::kNoArg) return "";
  const broker::Selector& selector = first->selectors[0];
  return fmt::format("{:#x}", arguments[selector.arg] & selector.mask);
}

}  // namespace

struct Reporter::State {
  EventLog events;
  OutputFile stats;
  bool shows_payloads;
  RuledCalls ruled_calls{};
  Reported refusals{"unsupported calls"};
  Reported warnings{"warnings"};
  Reported alerts{"alerts"};
  RuleUses rule_uses{};
  std::deque<std::string> latest_refusals{};

  void remember_refusal(const std::string& text) {
    constexpr size_t kMostRetold = 5;
    std::erase(latest_refusals, text);
    if (latest_refusals.size() == kMostRetold) latest_refusals.pop_front();
    latest_refusals.push_back(text);
  }

  bool is_news(Reported& reported, const std::string& key) {
    const size_t hash = std::hash<std::string>{}(key);
    if (reported.hashes.size() < kRation) return reported.hashes.insert(hash).second;
    if (!reported.hashes.contains(hash) && !std::exchange(reported.is_exhausted, true)) {
      events.write_line(warning_event(
          "too-many-reports",
          fmt::format("after {} distinct {}, no more are reported", kRation, reported.sort)));
    }
    return false;
  }
};

Reporter::Reporter(const std::string& events_file, const std::string& stats_file,
                   const EventSettings& settings)
    : state_(new State{.events = {events_file, settings.syslog_socket},
                       .stats = {"stats", stats_file, OutputFile::Mode::Replace},
                       .shows_payloads = settings.shows_payloads}) {}

Reporter::~Reporter() = default;

void Reporter::start(const std::vector<pid_t>& replicas, const std::vector<std::string>& command,
                     std::string_view policy, std::string_view on_divergence) {
  std::vector<std::string> shown = command;
  if (!shows_payloads() && !shown.empty()) shown.resize(1);
  nlohmann::ordered_json fields = {{"replicas", replicas},
                                   {"command", shown},
                                   {"policy", policy},
                                   {"on_divergence", on_divergence}};
  if (on_divergence == "failover")
    fields["caveat"] = "failover is for reliability, not security: the survivor may be subverted";
  event("start", fields);
}

void Reporter::divergence(Divergence divergence) {
  divergence.shows_payloads = shows_payloads();
  state_->events.write_line(divergence_event(divergence));
  say(divergence_lines(divergence));
}

void Reporter::ruled(const RuledCall& call) {
  state_->ruled_calls.report(call, state_->events, shows_payloads());
}

void Reporter::unsupported(const broker::Row& row, uint64_t number,
                           const broker::Arguments& arguments) {
  const std::string operation = operation_of(row, arguments);
  if (!row.is(broker::Trait::Probe))
    state_->remember_refusal(fmt::format("{}{}{} failed with {}: {}", row.name,
                                         operation.empty() ? "" : " ", operation,
                                         errno_name(row.error), row.note));
  if (!state_->is_news(state_->refusals, fmt::format("{} {} {}", row.name, number, operation)))
    return;
  event("unsupported", {{"call", row.name},
                        {"operation", operation},
                        {"number", number},
                        {"errno", errno_name(row.error)},
                        {"reason", row.note}});
}

void Reporter::warning(std::string_view code, std::string_view text) {
  if (!state_->is_news(state_->warnings, fmt::format("{} {}", code, text))) return;
  state_->events.write_line(warning_event(code, text));
}

void Reporter::alert(std::string_view code, std::string_view text) {
  if (!state_->is_news(state_->alerts, fmt::format("{} {}", code, text))) return;
  state_->events.write_line(warning_event(code, text));
  say({printable(text)});
}

void Reporter::refusal(std::string_view code, std::string_view text) {
  state_->remember_refusal(std::string(text));
  warning(code, text);
}

void Reporter::rule_used(const std::string& rule, std::string_view by) {
  const uint64_t uses = ++state_->rule_uses[rule];
  uint64_t leading = uses;
  while (leading % 10 == 0) leading /= 10;
  if (leading == 1) event("rule", {{"rule", rule}, {"by", by}, {"uses", uses}});
}

void Reporter::event(std::string_view name, const nlohmann::ordered_json& fields) {
  state_->events.write_line(report::event(name, fields));
}

void Reporter::exit(int status, const Stats& stats) {
  if (is_programs_failure(status) && !state_->latest_refusals.empty()) {
    std::vector<std::string> lines{
        "the program has failed, perhaps because of what tandem refused:"};
    for (const std::string& text : state_->latest_refusals) lines.push_back("  " + printable(text));
    say(lines);
  }
  state_->events.write_line(exit_event(status, stats, state_->rule_uses));
  state_->stats.write_line(stats_object(stats, state_->rule_uses));
}

void Reporter::flush() {
  state_->events.flush();
  flush_sayings();
}

EventLog& Reporter::events() const { return state_->events; }

bool Reporter::shows_payloads() const { return state_->shows_payloads; }

}  // namespace tandem::report
