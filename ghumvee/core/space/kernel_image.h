// What the kernel has mapped in a replica at exec.
#pragma once

#include <vector>

#include "ghumvee/core/space/crew.h"
#include "ghumvee/platform/tracee/maps.h"

namespace tandem::space {

// Mappings that must keep their distances.
struct Object {
  std::vector<tracee::MapsLine> parts;

  [[nodiscard]] broker::Span span() const {
    return {parts.front().span.start, parts.back().span.end() - parts.front().span.start};
  }
};

struct KernelImage {
  explicit KernelImage(Twin& twin);

  std::vector<Object> files;  // The executable and its loader, each with its zeroed data.
  Object vdso;                // With the kernel's data pages.
  uint64_t vdso_code = 0;
  tracee::MapsLine stack;
};

}  // namespace tandem::space
