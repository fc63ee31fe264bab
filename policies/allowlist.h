#pragma once

#include <string>

#include "policies/policy.h"
#include "policies/profile.h"

namespace tandem::policies {

// Rules, as YAML, that deny what the runs never did and are nowhere weaker than `base`.
std::string allowlist_rules(const Profile& profile, const Policy& base);

}  // namespace tandem::policies
