#pragma once

#include "ghumvee/space/hidden_region.h"
#include "ghumvee/space/layout.h"
#include "ghumvee/space/patcher.h"

namespace tandem::space {

// What ghumvee knows about one address space of the program. A fork copies it.
struct AddressSpace {
  void forget(Span span) {
    layout.regions.remove(span);
    patcher.forget(span);
  }

  Layout layout;
  Patcher patcher;
  HiddenRegion hidden;
  std::vector<image::Rewrite> new_rewrites;  // Until the journal has taken them.
  bool guards_key = false;                   // By removing key gadgets from the code.
};

}  // namespace tandem::space
