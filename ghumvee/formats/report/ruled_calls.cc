#include "ghumvee/formats/report/ruled_calls.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/event_log.h"
#include "ghumvee/formats/report/value_text.h"

namespace tandem::report {
namespace {

constexpr size_t kRationOfRule = 64;

std::vector<uint8_t> payload_of(const RuledCall& call) {
  return call.find_payload ? call.find_payload() : std::vector<uint8_t>();
}

// A denial is news for each file, a kill for each process, and a logged call if its arguments are.
size_t distinction_of(const RuledCall& call) {
  std::string text = call.path;
  if (call.runs) {
    const std::vector<uint8_t> payload = payload_of(call);
    text.append(payload.begin(), payload.end());
  } else if (call.error == 0) {
    text = std::to_string(call.pid);
  }
  return std::hash<std::string>{}(text);
}

std::vector<std::string> arguments_of(const RuledCall& call, bool shows_payloads) {
  constexpr size_t kWidth = 256;
  const std::vector<uint8_t> payload = payload_of(call);
  broker::EnteredCall entered = broker::parse_enter(*call.row, payload);
  entered.shows_payloads = shows_payloads;
  std::vector<std::string> texts(call.row->arg_count);
  for (size_t arg = 0; arg < texts.size(); ++arg)
    texts[arg] = argument_text(entered, arg, {}, kWidth);
  return texts;
}

}  // namespace

void RuledCalls::report(const RuledCall& call, EventLog& events, bool shows_payloads) {
  const broker::Row& row = *call.row;
  const std::string sort =
      fmt::format("{}{}{} with the route {}{}{}", row.name, *row.operation != '\0' ? " " : "",
                  row.operation, call.route, call.rule.empty() ? "" : " at ", call.rule);
  std::set<size_t>& reported = reported_[sort];
  if (reported.size() > kRationOfRule || !reported.insert(distinction_of(call)).second) return;
  if (reported.size() > kRationOfRule) {
    return events.write_line(warning_event(
        "too-many-reports",
        fmt::format("after {} distinct calls of {}, no more are reported", kRationOfRule, sort)));
  }

  nlohmann::ordered_json fields{{"call", row.name}, {"operation", row.operation}};
  if (!call.runs) fields["errno"] = call.error != 0 ? errno_name(call.error) : "";
  fields["route"] = call.route;
  if (!call.rule.empty()) fields["rule"] = call.rule;
  if (!call.path.empty() && shows_payloads) fields["path"] = printable(call.path);
  fields["pid"] = call.pid;
  fields["arguments"] = arguments_of(call, shows_payloads);
  fields["backtrace"] = backtrace_of(call, reported.size() == 1);
  events.write_line(event(call.runs ? "logged" : "denied", fields));
}

// Every replica waits while symbols are looked up. So after a first burst, that gets only a small
// share of the time. Most of the burst is kept for the first report of each sort.
std::vector<std::string> RuledCalls::backtrace_of(const RuledCall& call, bool is_first) {
  constexpr int kOneIn = 50;
  const std::chrono::milliseconds burst{is_first ? 2000 : 250};
  const Clock::time_point start = Clock::now();
  if (!call.find_backtrace || backtraces_paid_until_ > start + burst * kOneIn) return {};
  std::vector<std::string> lines = lines_of(call.find_backtrace());
  backtraces_paid_until_ =
      std::max(backtraces_paid_until_, start) + (Clock::now() - start) * kOneIn;
  return lines;
}

}  // namespace tandem::report
