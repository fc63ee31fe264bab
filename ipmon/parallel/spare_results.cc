#include "ipmon/parallel/spare_results.h"

#include <algorithm>

#include "ipmon/base/bytes.h"
#include "ipmon/parallel/clocks.h"

namespace tandem::ipmon {
namespace {

using broker::SpareResult;

// FNV-1a.
struct CallHash {
  void operator()(const void* data, size_t size) {
    for (const std::byte byte : std::span(static_cast<const std::byte*>(data), size)) {
      value = (value ^ static_cast<uint8_t>(byte)) * 0x100'0000'01b3;
    }
  }
  uint64_t value;
};

std::optional<int64_t> hand_over(const SpareResult& spare, broker::Capture& call) {
  std::span<const std::byte> left = spare.outputs;
  for (broker::Output& output : call.outputs) {
    if (left.size() < sizeof output.filled) return std::nullopt;
    __builtin_memcpy(&output.filled, left.data(), sizeof output.filled);
    left = left.subspan(sizeof output.filled);
    if (output.filled > std::min<uint64_t>(output.capacity, left.size())) return std::nullopt;
    copy_bytes(output.data, left.data(), output.filled);
    left = left.subspan(output.filled);
  }
  return spare.value;
}

}  // namespace

std::optional<SpareResult> SpareResults::read(uint16_t task, uint64_t position) const {
  const broker::Ring ring = context_.ring_of(task);
  const uint64_t head = context_.lane(task).head.load();
  SpareResult spare{};
  while (position < head) {
    const broker::RecordHeader header = *ring.header_at(position);
    if (header.flags != 0 || header.size > std::min(spare.outputs.size(), ring.room_at(position)))
      break;
    if (header.type == broker::RecordType::Enter) {
      CallHash hash{header.row + 1U};
      hash(ring.payload_at(position), header.size);
      spare.call = hash.value;
    } else if (header.type == broker::RecordType::Result) {
      copy_bytes(spare.outputs.data(), ring.payload_at(position), header.size);
      spare.value = header.value;
      spare.time_ms = header.time_ms;
      return spare;
    }
    position += broker::record_bytes(header.size);
  }
  return std::nullopt;
}

void SpareResults::keep() const {
  const uint64_t cursor = context_.domain.follower[context_.process.replica].cursor.load();
  const std::optional<SpareResult> spare = read(context_.task.id, cursor);
  if (!spare) return;
  const ClockHold hold(context_, broker::clocks::kSpares);
  broker::ClockTable& table = context_.clock_table();
  table.spares[table.next_spare++ % table.spares.size()] = *spare;
}

// Looks at records that other tasks have not reached. One that needs a lock that this task holds
// would never get there, and so never keep the result.
std::optional<SpareResult> SpareResults::find_unread(const Row& row, uint64_t hash) const {
  for (uint32_t task = 1; task < context_.lane_count(); ++task) {
    const broker::DomainState& lane = context_.lane(task);
    const std::atomic<uint64_t>& cursor = lane.follower[context_.process.replica].cursor;
    const uint64_t head = lane.head.load();
    for (uint64_t position = cursor.load(); position < head;) {
      const broker::RecordHeader header = *context_.ring_of(task).header_at(position);
      const bool is_alike =
          header.type == broker::RecordType::Enter && header.row == broker::index_of(row);
      const std::optional<SpareResult> spare = is_alike ? read(task, position) : std::nullopt;
      if (cursor.load() > position) break;  // The leader may have overwritten it.
      if (spare && spare->call == hash) return spare;
      position += broker::record_bytes(header.size);
    }
  }
  return std::nullopt;
}

std::optional<int64_t> SpareResults::take(broker::Capture& call, uint32_t now_ms) const {
  constexpr int32_t kFreshMs = 1000;
  const broker::Class kind = call.row->call_class;
  CallHash hash{broker::index_of(*call.row) + 1};
  call.serialise(hash);
  // No two tasks may get the same time or the same random bytes.
  const bool can_be_shared = kind == broker::Class::Info;
  if (can_be_shared) {
    if (const auto spare = find_unread(*call.row, hash.value)) return hand_over(*spare, call);
  }
  const ClockHold hold(context_, broker::clocks::kSpares);
  for (SpareResult& spare : context_.clock_table().spares) {
    const bool is_stale =
        kind == broker::Class::Time && static_cast<int32_t>(now_ms - spare.time_ms) > kFreshMs;
    if (spare.call != hash.value || is_stale) continue;
    if (!can_be_shared) spare.call = 0;
    return hand_over(spare, call);
  }
  return std::nullopt;
}

}  // namespace tandem::ipmon
