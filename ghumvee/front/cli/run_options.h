// The options of `run` as flags, which `fit` takes too.
#pragma once

#include "ghumvee/formats/config/options.h"
#include "ghumvee/formats/config/resolve.h"
#include "ghumvee/front/cli/command.h"

namespace tandem::cli {

Parameter parameter_for(const config::Option& option);
config::Request run_request(const Given& given);

}  // namespace tandem::cli
