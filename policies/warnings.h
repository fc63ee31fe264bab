// What loads, but is unlikely to be what its author means.
#pragma once

#include <string>
#include <vector>

#include "policies/definition.h"

namespace tandem::policies {

// Each reads "source:line: cause", and they come in the order of the rules.
std::vector<std::string> warnings_about(const Definition& definition);

}  // namespace tandem::policies
