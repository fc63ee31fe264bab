#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/policy.h"
#include "policies/profile.h"

namespace tandem::policies {

// A call is hot if it makes up `share` of all lockstep calls, and was made `calls` times.
struct Heat {
  double share = 0.005;
  uint64_t calls = 100;
};

struct Proposal {
  std::string yaml;
  std::vector<std::string> warnings;
};

// The strictest policy on top of `base` that takes the hot calls out of lockstep: only those
// operations, inputs relaxed, and outputs still checked before they have any effect.
Proposal learn(const Profile& profile, const Policy& base, Heat heat = {});

// A policy on top of `base` that denies what the runs never did. Only with `heat` is it faster too.
Proposal learn_allowlist(const Profile& profile, const Policy& base, std::optional<Heat> heat = {});

}  // namespace tandem::policies
