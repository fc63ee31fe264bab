#include "ghumvee/formats/recording/tap.h"

#include <sys/mman.h>

#include "ghumvee/platform/base/error.h"

namespace tandem::recording {

Tap::Tap(uint32_t domain, broker::DomainState& state, uint64_t ring_bytes, bool can_be_voided)
    : domain_(domain), can_be_voided_(can_be_voided) {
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

uint64_t Tap::settled() const {
  uint64_t position = head();
  for (const uint32_t replica : broker::Bits{can_be_voided_ ? state_->followers.load() : 0})
    position =
        std::min(position, state_->follower.at(replica % broker::kMaxReplicas).cursor.load());
  return position;
}

void Tap::leave_out(uint64_t from, uint64_t to, Encoder& encoder) {
  if (cursor_ > from) throw Error("it holds calls of a leader that was then outvoted");
  copy_to(from, encoder);
  state_->recorded = (cursor_ = to) + 1;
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
