// The seccomp filters. Every call goes to ghumvee unless IP-MON or a courier makes it with a token.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <vector>

#include "broker/route.h"

namespace tandem::broker {

// A token, and the address after the one `syscall` instruction at which it counts.
struct Pass {
  uint64_t token = 0;
  uint64_t site = 0;
};

struct FilterSettings {
  Pass ipmon;
  Pass courier;                   // A courier is a clone of a leader, so it has the same filter.
  bool opens_effects = false;     // For the red team: IP-MON's token opens what the courier's does.
  bool sets_no_new_privs = true;  // Without that, the kernel takes a filter only from root.
};

// Confines this process and its descendants for good. Returns 0 or a negated errno.
int install_filter(const RouteTable& routes, const FilterSettings& settings);

// What a courier adds to that: it is killed for any call that it has no need of. Empty, with errno,
// if it cannot be made.
std::vector<sock_filter> courier_filter();

}  // namespace tandem::broker
