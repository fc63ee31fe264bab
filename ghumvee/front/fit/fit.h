// The `tandem fit` command: finds the strongest config under which a program stands a load.
#pragma once

#include <string>

#include "ghumvee/front/fit/request.h"

namespace tandem::fit {

struct Answer {
  std::string config;  // Empty if nothing fits.
  int status = 0;
};

// Tells of its progress on standard error. Throws Error if the program fails without tandem.
Answer find_config(Request request);

}  // namespace tandem::fit
