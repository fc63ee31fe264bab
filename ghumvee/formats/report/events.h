// The JSON that events and stats consist of; docs/events.md is its reference. Each function gives
// one object on one line, in plain ASCII.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/formats/report/divergence.h"
#include "ghumvee/formats/report/reporter.h"

namespace tandem::report {

std::string event(std::string_view name, const nlohmann::ordered_json& fields);
std::string start_event(const std::vector<pid_t>& replicas, const std::vector<std::string>& command,
                        std::string_view policy, std::string_view on_divergence);
std::string divergence_event(const Divergence& divergence);
std::string denied_event(const broker::Row& row, int error);
std::string unsupported_event(const broker::Row& row, uint64_t number, std::string_view operation);
std::string warning_event(std::string_view code, std::string_view text);
std::string rule_event(std::string_view rule, std::string_view by, uint64_t uses);
std::string exit_event(int status, const Stats& stats, const RuleUses& rule_uses = {});

// Of a line that one of those has made.
std::string_view name_in(std::string_view line);

std::string stats_object(const Stats& stats, const RuleUses& rule_uses = {});

}  // namespace tandem::report
