// The functions on either side of entry.S.
#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/task_state.h"

static_assert(offsetof(tandem::broker::TaskState, frame) == 0);
static_assert(offsetof(tandem::broker::TaskState, busy) == 128);

#pragma GCC visibility push(hidden)
extern "C" {

void ipmon_handle_call(tandem::broker::TaskState* task);
void ipmon_start_task(tandem::broker::TaskState* task);

int64_t ipmon_fast_call(uint64_t number, const uint64_t* arguments, const uint32_t* held,
                        int64_t* result);
int64_t ipmon_lockstep_call(uint64_t number, const uint64_t* arguments, uint64_t stack);
void ipmon_request();
void ipmon_stop();
void ipmon_spin();
size_t ipmon_copy(void* to, const void* from, size_t size);
size_t ipmon_probe(uint64_t address);
size_t ipmon_peek(uint64_t address, uint64_t pages);
}
#pragma GCC visibility pop
