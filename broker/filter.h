// The seccomp filter: every call goes to ghumvee unless IP-MON makes it with the token.
#pragma once

#include <cstdint>

#include "broker/route.h"

namespace tandem::broker {

// Confines this process and its descendants for good. `fast_site` is the address after IP-MON's
// `syscall` instruction. Returns 0 or a negated errno.
int install_filter(const RouteTable& routes, uint64_t token, uint64_t fast_site);

}  // namespace tandem::broker
