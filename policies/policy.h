// A policy with everything resolved: what the monitors enforce.
#pragma once

#include <string>

#include "broker/route.h"

namespace tandem::policies {

struct Policy {
  std::string name;
  broker::RouteTable routes{};
  broker::LeadLimits lead;
  broker::TemporalRule temporal;
};

}  // namespace tandem::policies
