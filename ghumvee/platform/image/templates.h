// The fixed parts of stubs, which templates.S defines. Assembly includes this file too.
#pragma once

#define CALL_READ_TIMESTAMP 1000
#define CALL_SPIN_YIELD 1001
#define XRSTOR_FRAME_BYTES 152  // How far kBeforeXrstor moves the stack pointer.
#define ATOMIC_FRAME_BYTES 176  // And kSaveForAtomic.
#define ORDER_ATOMIC 12

#ifndef __ASSEMBLER__

#include <cstddef>
#include <cstdint>

#include "broker/order.h"

namespace tandem::image {

static_assert(CALL_READ_TIMESTAMP == broker::kReadTimestamp);
static_assert(CALL_SPIN_YIELD == broker::kSpinYield);
static_assert(ORDER_ATOMIC == static_cast<int>(broker::Order::Atomic));

// Code that works at any address.
struct Template {
  const uint8_t* start;
  size_t size;
};

extern "C" const Template kEnterGate, kCallAndReturn, kAskTimestamp, kCountSpin, kPushRandom,
    kDropRandom, kWidenLength, kFillRandom, kSaveArguments, kRestoreArguments, kBeforeXrstor,
    kMaskKeyState, kCheckedXrstor, kAfterXrstor, kAnnotate, kWrapFunction, kSaveForAtomic,
    kBeginAtomic, kEndAtomic, kEnterAllocator;

}  // namespace tandem::image

#endif
