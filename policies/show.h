#pragma once

#include <string>
#include <string_view>

#include "policies/definition.h"

namespace tandem::policies {

// The policy as one YAML file that extends nothing and compiles to the same table.
std::string show(const Definition& definition);

// Rules that give each of these rows its clauses, which all stem from one definition.
std::string yaml_rules(const std::map<const broker::Row*, std::vector<Clauses>>& clauses);

// How many operations take each route, on one line.
std::string summarise(const Policy& policy);

// Which routes a call takes, by which rules, and what an attacker could do there. `operation` may
// be empty, for all of them. Throws BadInput for a name that the call table lacks.
std::string explain(const Definition& definition, std::string_view call,
                    std::string_view operation = {});

}  // namespace tandem::policies
