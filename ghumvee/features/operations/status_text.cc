#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "ghumvee/features/operations/control_client.h"
#include "ghumvee/formats/report/text.h"

namespace tandem::operations {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kShownEvents = 8;
constexpr size_t kEventWidth = 100;

std::string plain(const Json& value) {
  return report::printable(value.is_string() ? value.get<std::string>() : value.dump());
}

std::string uptime_text(int64_t seconds) {
  const std::string days = seconds >= 86400 ? fmt::format("{}d ", seconds / 86400) : "";
  return fmt::format("{}{}:{:02}:{:02}", days, seconds / 3600 % 24, seconds / 60 % 60,
                     seconds % 60);
}

// One short line. Lists and objects are left out, and only --json shows them.
std::string event_text(const Json& event) {
  std::string text =
      fmt::format("  {}Z  {}", plain(event.at("time")).substr(0, 19), plain(event.at("event")));
  for (const auto& [key, value] : event.items()) {
    if (key == "schema" || key == "time" || key == "event" || value.is_structured()) continue;
    if (const std::string shown = plain(value); !shown.empty())
      text += fmt::format(" {}={}", report::printable(key), shown);
  }
  return (text.size() > kEventWidth ? text.substr(0, kEventWidth - 3) + "..." : text) + '\n';
}

std::string counts_text(const Json& counts) {
  std::string text;
  for (const auto& [name, count] : counts.items())
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", report::printable(name), plain(count));
  return text;
}

std::string signatures_text(const Json& signatures) {
  constexpr std::string_view kLine = "{:<14}{:<19}{}\n";
  if (signatures.empty()) return {};
  std::string text = '\n' + fmt::format(kLine, "signature", "assessment", "count");
  for (const Json& entry : signatures) {
    text += fmt::format(kLine, plain(entry.at("signature")), plain(entry.at("assessment")),
                        plain(entry.at("count")));
  }
  return text;
}

}  // namespace

std::string bans_text(const Json& bans) {
  constexpr std::string_view kLine = "{:<41}{:<13}{}\n";
  std::string text = fmt::format(kLine, "banned address", "time left", "connections closed");
  for (const Json& ban : bans) {
    text += fmt::format(kLine, plain(ban.at("address")), uptime_text(ban.at("seconds_left")),
                        plain(ban.at("refused")));
  }
  return text;
}

std::string status_text(const Json& status) {
  const auto field = [&](const char* key) { return plain(status.at(key)); };
  std::string text =
      fmt::format("{}: {}, up {}, tandem's pid {}\n", field("program"), field("state"),
                  uptime_text(status.at("uptime_seconds")), field("pid"));
  text +=
      fmt::format("policy  {}{}; on divergence: {}\n", field("policy"),
                  status.at("tightening") == true ? " (some followers still have the last)" : "",
                  field("on_divergence"));
  text += fmt::format("size    processes {}, tasks {}\n", field("processes"), field("tasks"));
  text += fmt::format("calls   {}\n", counts_text(status.at("calls")));
  text += fmt::format("events  {}", counts_text(status.at("event_counts")));
  if (status.at("events_lost") != 0) text += fmt::format("; {} lost", field("events_lost"));

  text += fmt::format("\n\n{:<9}{:<10}{:<9}{}\n", "number", "role", "pid", "lag");
  for (const Json& replica : status.at("replicas")) {
    const std::string lag = replica.at("role") == "leader"
                                ? "-"
                                : fmt::format("{} ms, {} bytes", plain(replica.at("lag_ms")),
                                              plain(replica.at("lag_bytes")));
    text += fmt::format("{:<9}{:<10}{:<9}{}\n", plain(replica.at("replica")),
                        plain(replica.at("role")), plain(replica.at("pid")), lag);
  }

  for (const Json& observer : status.at("observers")) {
    text += fmt::format("{:<9}{:<10}{:<9}({})\n", plain(observer.at("observer")), "observer",
                        plain(observer.at("pid")), plain(observer.at("program")));
  }

  // A monitor that was started before an upgrade may know neither.
  text += signatures_text(status.value("signatures", Json()));
  if (const Json bans = status.value("bans", Json()); !bans.empty()) text += '\n' + bans_text(bans);

  text += "\nlast events:\n";
  const Json& events = status.at("last_events");
  for (size_t at = events.size() - std::min(events.size(), kShownEvents); at < events.size(); ++at)
    text += event_text(events.at(at));
  return text;
}

}  // namespace tandem::operations
