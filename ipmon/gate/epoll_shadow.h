// epoll cookies are pointers, which differ between replicas. The kernel and the stream carry a
// neutral key, and each replica keeps its own cookies here.
#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

// Before an epoll_ctl. Followers then take the leader's choice from its result.
void choose_epoll_key(const Context& context, broker::Capture& call);

// After any call: remembers the cookie of an epoll_ctl, notes a copy or a close of a descriptor, or
// puts cookies into the events of an epoll_wait.
void apply_epoll_shadow(const Context& context, broker::Capture& call, int64_t result);

}  // namespace tandem::ipmon
