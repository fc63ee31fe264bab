#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/window.h"

namespace tandem::broker {

// A replica's memory, from inside (IP-MON) or outside (ghumvee). Each function returns how many
// bytes it got through before memory ended.
class ProgramMemory {
 public:
  virtual size_t read(uint64_t address, void* to, size_t size) = 0;
  virtual size_t write(uint64_t address, const void* from, size_t size) = 0;
  virtual size_t writable(uint64_t address, size_t size) = 0;

 protected:
  ~ProgramMemory() = default;
};

}  // namespace tandem::broker
