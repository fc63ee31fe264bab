// Everything that tandem tells the operator during a run: messages, events and stats.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "broker/route.h"
#include "ghumvee/formats/report/divergence.h"
#include "ghumvee/formats/report/ruled_calls.h"

namespace tandem::report {

struct Tally {
  uint64_t calls = 0;
  uint64_t nanoseconds = 0;
};

// The leader's calls on one row.
struct RowStats {
  std::array<Tally, broker::kRouteCount> by_route{};
  broker::FdKinds kinds = 0;  // All kinds that were seen.
};

// Indexed by `broker::index_of(row)`.
using Stats = std::vector<RowStats>;

using RuleUses = std::map<std::string, uint64_t>;

struct EventSettings {
  std::string syslog_socket;
  bool shows_payloads = true;
};

class EventLog;

class Reporter {
 public:
  // Either path may be empty. Throws Error if a file cannot be opened, before anything starts.
  Reporter(const std::string& events_file, const std::string& stats_file,
           const EventSettings& settings = {});
  ~Reporter();

  void start(const std::vector<pid_t>& replicas, const std::vector<std::string>& command,
             std::string_view policy, std::string_view on_divergence);
  // Writes the event, and the report for people to standard error.
  void divergence(Divergence divergence);
  // A call that the policy logs or refuses, or that the table refuses. Repeats are no events.
  void ruled(const RuledCall& call);
  void unsupported(const broker::Row& row, uint64_t number, const broker::Arguments& arguments);
  // An event, once for each text. `code` is a stable word for scripts, such as "fixed-address".
  void warning(std::string_view code, std::string_view text);
  // A warning that also goes to standard error.
  void alert(std::string_view code, std::string_view text);
  // A warning that something was refused. It is told again if the program then fails.
  void refusal(std::string_view code, std::string_view text);

  // Counts a use, by "replica 1" for example. The 1st, 10th, 100th and so on are events too.
  void rule_used(const std::string& rule, std::string_view by);
  // An event of any other kind. `fields` is an object.
  void event(std::string_view name, const nlohmann::ordered_json& fields);
  // Writes the exit event, which carries the counts that `policy learn` reads, and the stats.
  void exit(int status, const Stats& stats);

  // Call this now and then: it writes the reports that a slow reader could not take earlier.
  void flush();
  [[nodiscard]] EventLog& events() const;
  // When this is false, no event or message may hold the program's data.
  [[nodiscard]] bool shows_payloads() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tandem::report
