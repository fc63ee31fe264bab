#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>
#include <utility>

#include "ghumvee/platform/base/error.h"

namespace tandem {

// Owns writable memory of ghumvee's own: private, or shared through a descriptor.
class Mapping {
 public:
  Mapping() = default;
  explicit Mapping(size_t size, int fd = -1) {
    const int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (start == MAP_FAILED) throw_errno("map memory");
    bytes_ = {static_cast<std::byte*>(start), size};
  }
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping() {
    if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace tandem
