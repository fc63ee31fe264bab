#pragma once

#include <algorithm>

#include "broker/hidden_layout.h"
#include "broker/program_memory.h"
#include "ipmon/base/entry.h"

namespace tandem::ipmon {

// The program's memory from inside. The key is open, so the monitor's own must be refused here.
class LocalMemory final : public broker::ProgramMemory {
 public:
  explicit LocalMemory(broker::Window window) : window_(window) {}

  size_t read(uint64_t address, void* to, size_t size) override {
    if (!is_programs(address, size)) return 0;
    return size - ipmon_copy(to, reinterpret_cast<const void*>(address), size);
  }

  size_t write(uint64_t address, const void* from, size_t size) override {
    if (!is_programs(address, size)) return 0;
    return size - ipmon_copy(reinterpret_cast<void*>(address), from, size);
  }

  // Later pages are only read at first, since writing to a page makes the kernel provide it.
  size_t writable(uint64_t address, size_t size) override {
    if (!is_programs(address, size) || ipmon_probe(address) != 0) return 0;
    const uint64_t second_page = broker::align_up(address + 1, broker::kPageBytes);
    if (address + size <= second_page || seems_mapped(second_page, address + size)) return size;
    uint64_t page = second_page;
    while (page < address + size && ipmon_probe(page) == 0) page += broker::kPageBytes;
    return page < address + size ? page - address : size;
  }

 private:
  // Most calls fill little of a huge buffer, so its size must not decide their cost.
  static bool seems_mapped(uint64_t first_page, uint64_t end) {
    constexpr uint64_t kMostPages = 64;
    const uint64_t pages = (end - 1 - first_page) / broker::kPageBytes + 1;
    return ipmon_peek(first_page, std::min(pages, kMostPages)) == 0 &&
           (pages <= kMostPages || ipmon_peek(end - 1, 1) == 0);
  }

  [[nodiscard]] bool is_programs(uint64_t address, size_t size) const {
    constexpr uint64_t kLowest = broker::kPageBytes;
    constexpr uint64_t kHighest = 1ULL << 47U;
    return size != 0 && address >= kLowest && address < kHighest &&
           !broker::belongs_to_monitor(window_, {address, size});
  }

  broker::Window window_;
};

}  // namespace tandem::ipmon
