// What changes from one policy to another.
#pragma once

#include <optional>
#include <string>

#include "policies/policy.h"

namespace tandem::policies {

// For people: first what has become weaker, then what is stricter, and then all else.
std::string diff(const Policy& before, const Policy& after);

// Describes the first call that `after` would run, log, deny or kill less strictly, if it has one.
std::optional<std::string> first_looser_verdict(const Policy& before, const Policy& after);

}  // namespace tandem::policies
