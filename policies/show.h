#pragma once

#include <string>

#include "policies/definition.h"

namespace tandem::policies {

// The policy as one YAML file that extends nothing and compiles to the same table.
std::string show(const Definition& definition);

// How many operations take each route, on one line.
std::string summarise(const Policy& policy);

}  // namespace tandem::policies
