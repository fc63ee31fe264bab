// Looks in a follower's heap for the cause of a divergence.
#pragma once

#include <functional>

#include "ghumvee/core/tasks/world.h"
#include "ghumvee/features/heap/heap_view.h"

namespace tandem::heap {

// Symbols take a while to find, so that is left until the report is written.
using FindHeapError = std::function<report::HeapError()>;

// Null if the replicas have parted for some other reason.
FindHeapError diagnose(const tasks::World& world, tasks::Task& task, const tasks::Parting& parting);

// For what the twin's allocator has reported about this pointer.
FindHeapError describe_misuse(const tasks::Twin& twin, uint64_t pointer, uint64_t misuse);

}  // namespace tandem::heap
