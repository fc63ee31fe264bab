// The places that get each event: a file, syslog, and what `tandem status` and metrics show.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "ghumvee/formats/report/divergence.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/formats/report/reporter.h"
#include "ghumvee/formats/report/sightings.h"

namespace tandem::report {

class EventLog {
 public:
  // Either path may be empty. Throws Error if one cannot be opened.
  EventLog(const std::string& file, const std::string& syslog_socket);

  // Takes what a function of events.h has made.
  void write_line(const std::string& line);
  // Writes what could not be written earlier, and then tells of any loss.
  void flush();
  void reopen() { file_.reopen(); }

  [[nodiscard]] const std::map<std::string, uint64_t>& counts() const { return counts_; }
  [[nodiscard]] const std::deque<std::string>& latest() const { return latest_; }
  [[nodiscard]] uint64_t lost();

  Sightings sightings;
  std::function<void(std::string_view name, const std::string& line)> on_event;

 private:
  OutputFile file_;
  UniqueFd syslog_socket_;
  std::optional<Backlog> syslog_;
  std::map<std::string, uint64_t> counts_;  // By the event's name.
  std::deque<std::string> latest_;
  uint64_t reported_losses_ = 0;
};

// Puts the schema, the time and the name before `fields`.
std::string event(std::string_view name, const nlohmann::ordered_json& fields);
std::string divergence_event(const Divergence& divergence);
std::string warning_event(std::string_view code, std::string_view text);
std::string exit_event(int status, const Stats& stats, const RuleUses& rule_uses);
std::string stats_object(const Stats& stats, const RuleUses& rule_uses);

// The name of the event in a line that `event` has made.
std::string_view name_in(std::string_view line);

}  // namespace tandem::report
