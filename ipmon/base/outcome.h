#pragma once

#include <cstdint>

namespace tandem::ipmon {

// How a call has ended. The task holds the turn again, and the outputs are in scratch memory.
struct Outcome {
  int64_t result = 0;
  bool signal_follows = false;
  bool continues = false;
  uint32_t took_ms = 0;
};

}  // namespace tandem::ipmon
