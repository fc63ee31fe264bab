// epoll cookies are pointers, which differ between replicas. The kernel and the stream carry a
// neutral key, and each replica keeps its own cookies here.
#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Before any call: notes that a close begins, or chooses the key of an epoll_ctl. Followers then
// take the leader's choice from its result.
void prepare_epoll_shadow(const Context& context, broker::Capture& call);

// After any call: remembers the cookie of an epoll_ctl, notes a copy or a close of a descriptor, or
// puts cookies into the events of an epoll_wait.
void apply_epoll_shadow(const Context& context, broker::Capture& call, int64_t result);

// A socket that is closed late gives events until the courier gets to it. Before its close, this
// says whether the next function will know them: no copy may keep it alive, and it must have keys.
bool can_drop_events_of(const Context& context, uint64_t fd);
// Takes those out of what the kernel has given an epoll_wait, and says how many are left.
int64_t drop_events_of_closed(const Context& context, broker::Capture& call, int64_t count);

}  // namespace tandem::ipmon
