// What `tandem fit` is asked to do.
#pragma once

#include <chrono>
#include <string>

#include "ghumvee/formats/config/resolve.h"

namespace tandem::fit {

struct Request {
  config::Request run;  // The program, and the options that the operator has chosen.
  std::string load;
  int rounds = 0;
  double least_throughput = 0;  // Of native.
  std::chrono::milliseconds start_time{};
  std::chrono::milliseconds time_limit{};
};

}  // namespace tandem::fit
