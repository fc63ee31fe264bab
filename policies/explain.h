#pragma once

#include <string>
#include <string_view>

#include "policies/definition.h"

namespace tandem::policies {

// Which routes a call takes, by which rules, and what an attacker could do there. `operation` may
// be empty, for all of them. Throws BadInput for a name that the call table lacks.
std::string explain(const Definition& definition, std::string_view call,
                    std::string_view operation = {});

}  // namespace tandem::policies
