#pragma once

#include <cstdint>

#include "ghumvee/platform/image/bytes.h"

namespace tandem::image {

struct Vdso {
  // A copy of this kernel's vDSO, in whole pages, whose functions go through the gate. It works at
  // any address, and it is the vDSO that programs get.
  Bytes stand_in;
  // Offsets into the real one, for the leader's IP-MON.
  uint64_t clock_gettime = 0;
  uint64_t gettimeofday = 0;
  uint64_t time = 0;
};

// `stand_in` is empty if the kernel has no vDSO.
const Vdso& vdso();

}  // namespace tandem::image
