// The config that `tandem fit` runs and prints.
#pragma once

#include <map>
#include <string>

#include "ghumvee/front/fit/ladder.h"
#include "ghumvee/front/fit/request.h"

namespace tandem::fit {

using Evidence = std::map<Step, std::string>;

// What the operator has chosen takes the place of the ladder's value, or adds to its list.
config::Request options_at(const Request& request, const Position& position);

// It holds wherever it is saved. `remarks` are the lines of a comment at its top.
std::string config_text(const config::Request& options, const Request& request,
                        const Evidence& evidence = {},
                        const std::vector<std::string>& remarks = {});

}  // namespace tandem::fit
