// For rehearsals: makes one replica misbehave at a chosen call.
#pragma once

#include <cstdint>

namespace tandem::broker {

enum class Fault : uint8_t {
  None,
  Flip,       // Changes the first byte that the call hands to the kernel.
  ExtraCall,  // Calls getppid first.
  Crash,
  Hang,
};

struct Injection {
  Fault fault = Fault::None;
  uint32_t replica = 0;
  uint32_t number = 0;  // Of the call.
  uint32_t count = 1;   // Which such call of a process it is.
};

}  // namespace tandem::broker
