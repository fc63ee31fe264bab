#pragma once

#include <span>

#include "broker/program_memory.h"
#include "ghumvee/platform/tracee/stop.h"

namespace tandem::tracee {

// A replica's memory from outside. Protection keys do not apply.
class RemoteMemory final : public broker::ProgramMemory {
 public:
  explicit RemoteMemory(RealPid tid) : tid_(tid) {}

  size_t read(uint64_t address, void* to, size_t size) override;
  size_t write(uint64_t address, const void* from, size_t size) override;
  // ghumvee only sees buffers that IP-MON has staged, and the kernel finds out about the rest.
  size_t writable(uint64_t /*address*/, size_t size) override { return size; }

  // Zeroes where memory is missing.
  template <typename T>
  T load(uint64_t address) {
    T value{};
    read(address, &value, sizeof value);
    return value;
  }
  template <typename T>
  bool store(uint64_t address, const T& value) {
    return write(address, &value, sizeof value) == sizeof value;
  }

 private:
  RealPid tid_;
};

}  // namespace tandem::tracee
