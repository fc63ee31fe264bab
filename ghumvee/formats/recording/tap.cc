#include "ghumvee/formats/recording/tap.h"

#include <sys/mman.h>

#include "ghumvee/platform/base/error.h"

namespace tandem::recording {

Tap::Tap(uint32_t domain, broker::DomainState& state, uint64_t ring_bytes) : domain_(domain) {
  // With an old size of 0, mremap copies a shared mapping.
  void* copy = mremap(&state, 0, broker::kDomainStateBytes + ring_bytes, MREMAP_MAYMOVE);
  if (copy == MAP_FAILED) throw_errno("map the replication buffer");
  state_ = static_cast<broker::DomainState*>(copy);
  ring_ = {static_cast<std::byte*>(copy) + broker::kDomainStateBytes, ring_bytes};
  state_->recorded = cursor_ + 1;
}

Tap::~Tap() {
  state_->recorded = 0;
  munmap(state_, broker::kDomainStateBytes + ring_.capacity);
}

double Tap::copy_to(uint64_t position, Encoder& encoder) {
  const uint64_t first = cursor_;
  if (position <= first) return 0;
  if (position - first > ring_.capacity) throw Error("the leader overran the recorder");
  while (cursor_ < position) {
    const broker::RecordHeader header = *ring_.header_at(cursor_);
    if (header.size > ring_.room_at(cursor_) || header.type > broker::RecordType::Signal) {
      throw Error("the stream held a malformed record");
    }
    const uint8_t flags = header.flags & ~broker::kForCourier;
    encoder.add({0, domain_, header.task, header.row, static_cast<Type>(header.type), flags,
                 header.route, header.kinds, header.time_ms, header.value},
                {reinterpret_cast<const uint8_t*>(ring_.payload_at(cursor_)), header.size});
    cursor_ += broker::record_bytes(header.size);
  }
  state_->recorded = cursor_ + 1;
  return static_cast<double>(cursor_ - first) / static_cast<double>(ring_.capacity);
}

}  // namespace tandem::recording
