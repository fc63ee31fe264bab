// How rewritten code tells IP-MON's agent that it is about to touch what other tasks share.
// Assembly includes this file too.
//
// It goes through the gate with CALL_ORDER in rax, an Order in r10, the objects in rdi and rsi, and
// in rbx whatever tells this use of the code from others. include/tandem.h has these numbers too.
#pragma once

#define CALL_ORDER 1002
#define ORDER_ENDS 0x80  // Added to an Order.

#ifndef __ASSEMBLER__

#include <cstdint>

#include "broker/call_table.h"

namespace tandem::broker {

static_assert(CALL_ORDER == kOrder);

// Each but ConfirmNext begins a region: code that holds a clock while it runs.
enum class Order : uint8_t {
  Annotated,    // tandem_region_begin.
  ConfirmNext,  // tandem_confirm_next.
  Acquire,      // Of a mutex. At the end, rbx has the result.
  Release,
  Mutex,       // Any other function on one.
  Lock,        // Any other function that touches only its object.
  Callout,     // One that may also be cancelled or run the program's code.
  Condition,   // One that waits on a condition variable and its mutex.
  Allocator,   // malloc and its kin.
  Runtime,     // Functions that touch the lists of threads. They share the allocator's clock.
  Retirement,  // As Runtime, from here to the end of the thread.
  // These have clocks of their own, which are taken on top of those above.
  InnerLock,  // The slow path of libc's own locks.
  Atomic,     // One instruction.
};

}  // namespace tandem::broker

#endif
