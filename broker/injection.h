// For rehearsals: makes one replica misbehave at a chosen call.
#pragma once

#include <cstdint>

#include "broker/capture.h"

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

inline void flip_first_byte(Capture& call) {
  for (const Input& input : call.inputs) {
    if (input.size == 0 || input.part != Part::Bytes) continue;
    *const_cast<std::byte*>(input.data) ^= std::byte{1};
    return;
  }
  // The call has no input to change, so its first argument is changed.
  call.staged[0] = call.compared[0] ^= 1U;
}

}  // namespace tandem::broker
