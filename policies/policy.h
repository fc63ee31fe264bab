// A policy with everything resolved: what the monitors enforce.
#pragma once

#include <string>
#include <vector>

#include "broker/route.h"

namespace tandem::policies {

struct Policy {
  std::string name;
  broker::RouteTable routes{};
  broker::LeadLimits lead;
  broker::TemporalRule temporal;
  // The rows that are deferred only because the default preset says so.
  std::vector<uint16_t> deferred_by_default{};
};

}  // namespace tandem::policies
