#pragma once

#include <cstdint>
#include <map>

#include "ghumvee/platform/image/bytes.h"

namespace tandem::image {

struct Vdso {
  // A copy of this kernel's vDSO, in whole pages, whose functions go through the gate. It works at
  // any address, and it is the vDSO that programs get.
  Bytes stand_in;
  // The offset of the function for each call, which is the same in the real one.
  std::map<uint32_t, uint64_t> functions;
};

// `stand_in` is empty if the kernel has no vDSO.
const Vdso& vdso();

}  // namespace tandem::image
