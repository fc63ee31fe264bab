// The JSON that events and stats consist of; docs/events.md is its reference. Each function gives
// one object on one line, in plain ASCII.
#pragma once

#include <string>
#include <string_view>

#include "ghumvee/formats/report/divergence.h"
#include "ghumvee/formats/report/reporter.h"

namespace tandem::report {

// Puts the schema, the time and the name before `fields`.
std::string event(std::string_view name, const nlohmann::ordered_json& fields);
std::string divergence_event(const Divergence& divergence);
std::string warning_event(std::string_view code, std::string_view text);
std::string exit_event(int status, const Stats& stats, const RuleUses& rule_uses);
std::string stats_object(const Stats& stats, const RuleUses& rule_uses);

// The name of the event in a line that `event` has made.
std::string_view name_in(std::string_view line);

}  // namespace tandem::report
