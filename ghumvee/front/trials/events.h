// Reads back the events of a run of tandem.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::trials {

inline std::vector<nlohmann::json> events_in(const std::string& file, const std::string& kind) {
  const std::string text = read_file(file);
  std::vector<nlohmann::json> events;
  for (const std::string_view line : tracee::lines_of(text)) {
    auto event = nlohmann::json::parse(line, nullptr, false);
    if (event.is_object() && event.value("event", "") == kind) events.push_back(std::move(event));
  }
  return events;
}

}  // namespace tandem::trials
