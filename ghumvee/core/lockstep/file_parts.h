// Which file a call has worked on, and on which of its bytes.
#pragma once

#include "ghumvee/core/lockstep/call.h"
#include "ghumvee/platform/base/file_identity.h"

namespace tandem::lockstep {

inline std::optional<struct stat> status_of(const Task& task, uint64_t fd) {
  return status_at(task.leader().tracee.descriptor_path(fd));
}
std::optional<struct stat> target_of(const Task& task, const broker::Capture& call);

// `file` is a copy of the leader's descriptor, through which the call has just moved `size` bytes.
broker::Span moved_span(const broker::Capture& call, int file, Role offset_role, int64_t size);
// What a call that has succeeded may have changed in its target.
broker::Span changed_span(const broker::Capture& call, int file, int64_t result);

}  // namespace tandem::lockstep
