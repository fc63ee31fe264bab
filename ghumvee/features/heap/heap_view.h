// A follower's heap as ghumvee reads it for a report. It may hold anything.
#pragma once

#include <optional>
#include <string>

#include "broker/heap_layout.h"
#include "ghumvee/core/space/crew.h"
#include "ghumvee/formats/report/heap_error.h"

namespace tandem::heap {

namespace layout = broker::heap;
using Kind = report::HeapError::Kind;

struct FoundBlock {
  [[nodiscard]] bool is_freed() const { return record.state == layout::Block::Freed; }

  uint64_t start = 0;
  layout::Block record{};
};

struct Finding {
  Kind kind = Kind::Unknown;
  std::optional<FoundBlock> block{};
};

class HeapView {
 public:
  explicit HeapView(const space::Twin& twin);

  [[nodiscard]] uint8_t filler() const { return control_.settings.filler; }
  [[nodiscard]] uint64_t site(size_t position) const { return control_.sites.at(position); }
  // The one whose slot has this address.
  [[nodiscard]] std::optional<FoundBlock> block_at(uint64_t address) const;
  // A block whose guard is damaged, or that was written to after it was freed. Of a large heap only
  // a part is searched, since the other replicas may be waiting.
  [[nodiscard]] std::optional<Finding> find_damage() const;

 private:
  [[nodiscard]] std::string read(broker::Span span) const;
  [[nodiscard]] std::optional<Finding> find_damage_in(layout::Place slab) const;

  const space::Twin& twin_;
  uint64_t base_;
  layout::Control control_;
};

}  // namespace tandem::heap
