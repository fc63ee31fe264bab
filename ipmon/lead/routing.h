#pragma once

#include "broker/capture.h"
#include "ipmon/base/context.h"
#include "ipmon/lead/file_map.h"

namespace tandem::ipmon {

// Clocks and waits are the most frequent calls, so they are spared the walk over their arguments.
inline bool can_name_descriptors(const Row& row) {
  return row.call_class != broker::Class::Time && row.call_class != broker::Class::Wait;
}

// tandem_confirm_next passes over the calls that libc makes on the way to the one that is meant.
inline bool can_be_confirmed(const Row& row) {
  return row.call_class != broker::Class::Time && row.call_class != broker::Class::Wait &&
         row.call_class != broker::Class::Memory;
}

// The leader's choice. It also fills in the task's note, and the kinds and flags in `enter`.
broker::Route choose_route(const Context& context, FileMap& files, const broker::Capture& call,
                           broker::RecordHeader& enter);

// Whether the leader may not make a call on this route by itself, though it is not in lockstep.
bool needs_courier(const Context& context, const Row& row, const broker::RecordHeader& enter);

// A follower's check that the policy lets the leader make this choice.
bool is_permitted(const Context& context, const broker::RecordHeader& enter);

}  // namespace tandem::ipmon
