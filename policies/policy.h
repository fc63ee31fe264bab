// A policy with everything resolved: what the monitors enforce.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "broker/route.h"
#include "policies/clauses.h"

namespace tandem::policies {

struct Policy {
  [[nodiscard]] std::span<const Clauses> clauses_of(const broker::Row& row) const;
  // The strictest that the routes and the clauses give.
  [[nodiscard]] Verdict verdict(const broker::Row& row, broker::FdKinds kinds,
                                const Facts& facts) const;
  // Whether the files that this call names must be found before it runs.
  [[nodiscard]] bool asks_for_paths(const broker::Row& row) const;

  // Conditions on paths also bind the calls that could get round them. The first is for a call that
  // cuts a file short, and the second for one that gives a file or a folder a new name.
  [[nodiscard]] Verdict verdict_on_truncating(const Facts& file) const;
  [[nodiscard]] Verdict verdict_on_naming(const std::string& from, const std::string& to,
                                          bool is_folder) const;

  std::string name;
  broker::RouteTable routes{};
  broker::LeadLimits lead;
  broker::TemporalRule temporal;
  // The rows that are deferred only because the default preset says so.
  std::vector<uint16_t> deferred_by_default{};
  // Only for rows with a condition, `log` or `kill`, all of whose calls reach ghumvee. A row has
  // one list, and gains another with each policy that tightens the run.
  std::map<const broker::Row*, std::vector<Clauses>> clauses{};
};

}  // namespace tandem::policies
