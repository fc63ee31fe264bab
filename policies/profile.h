// What the events of past runs say about a program's calls.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <string>

#include "broker/route.h"
#include "policies/bad_input.h"

namespace tandem::policies {

struct Usage {
  uint64_t lockstep_calls = 0;
  uint64_t in_process_calls = 0;
  broker::FdKinds kinds = 0;
};

struct Profile {
  std::string policy;  // The policy that the last start event names.
  Location start;      // Where that event is.
  int runs = 0;        // Only runs that reached their exit event count.
  int starts = 0;
  int restarts = 0;  // Each brings another start event, but no exit event.
  int divergences = 0;
  std::map<const broker::Row*, Usage> usage;  // Summed over all runs.
};

// Both read JSON lines, and throw BadInput.
Profile read_profile(std::istream& events, const std::string& source);
Profile read_profile(const std::string& path);

}  // namespace tandem::policies
