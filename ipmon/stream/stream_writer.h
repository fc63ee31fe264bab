// The leader's end of the stream. Only the holder of the turn may use it.
#pragma once

#include "ipmon/base/bytes.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

class StreamWriter {
 public:
  explicit StreamWriter(const Context& context) : context_(context), domain_(context.domain) {}

  // `serialise(sink)` hands the payload to `sink(data, size)`, part by part, and is called twice.
  template <typename Serialise>
  void append(const broker::RecordHeader& header, Serialise serialise) {
    uint64_t bytes = 0;
    serialise([&bytes](const void*, size_t size) { bytes += size; });
    const uint64_t start = head();
    const uint64_t end = start + broker::record_bytes(bytes);
    if (bytes > context_.ring.room_at(start) || !has_room_at_once(end)) [[unlikely]] {
      begin(header, bytes);
      serialise([this](const void* data, size_t size) { put(data, size); });
      return finish();
    }
    write_header(start, header, bytes);
    std::byte* next = context_.ring.payload_at(start);
    serialise([&next](const void* data, size_t size) {
      copy_bytes(next, static_cast<const std::byte*>(data), size);
      next += size;
    });
    fetch_ahead(end);
    publish(end, header.route);
  }

  // Both records of a call that is over, unless the ring lacks room for them at once.
  bool try_append_call(broker::RecordHeader enter, std::span<const std::byte> arguments,
                       int64_t result, std::span<const std::byte> outputs) {
    const uint64_t start = head();
    const uint64_t middle = start + broker::record_bytes(arguments.size());
    const uint64_t end = middle + broker::record_bytes(outputs.size());
    if (end - start > context_.ring.room_at(start) || !has_room_at_once(end)) return false;
    enter.type = broker::RecordType::Enter;
    write_header(start, enter, arguments.size());
    copy_bytes(context_.ring.payload_at(start), arguments.data(), arguments.size());
    enter.type = broker::RecordType::Result;
    enter.value = result;
    write_header(middle, enter, outputs.size());
    copy_bytes(context_.ring.payload_at(middle), outputs.data(), outputs.size());
    fetch_ahead(end);
    publish(end, enter.route);
    return true;
  }

  // In steps, a record is `begin`, `put` until the payload is complete, and `finish`.
  void begin(const broker::RecordHeader& header, uint64_t payload_bytes);
  void put(const void* data, uint64_t size);
  void finish();

  // Waits while the slowest follower is too many records or milliseconds behind.
  void bound_lead(uint32_t now_ms);
  // Whether every follower has checked all records before `position`.
  bool have_followers_reached(uint64_t position) {
    return domain_.tail >= position || find_tail() >= position;
  }
  // Waits until they have.
  void await_followers(uint64_t position);
  // Ends the followers' naps, because something waits for them.
  void urge_followers() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    ring_followers(broker::Rest::Napping);
  }

  [[nodiscard]] uint64_t head() const { return domain_.head.load(std::memory_order_relaxed); }

 private:
  [[nodiscard]] broker::Bits followers() const {
    return {domain_.followers % (1U << broker::kMaxReplicas)};
  }
  [[nodiscard]] bool has_room_at_once(uint64_t end) const {
    const uint64_t recorded = domain_.recorded.load(std::memory_order_acquire);
    return end - domain_.tail <= context_.ring.capacity / 2 &&
           (recorded == 0 || end - recorded < context_.ring.capacity / 4 * 3);
  }
  // Field by field, because a wide load from narrow stores would wait for those to retire.
  void write_header(uint64_t position, const broker::RecordHeader& header, uint32_t size) {
    volatile broker::RecordHeader& to = *context_.ring.header_at(position);
    to.size = size;
    to.sequence = domain_.sequence++;
    to.time_ms = header.time_ms;
    to.stream = domain_.stream;
    to.task = context_.task.id;
    to.row = header.row;
    to.type = header.type;
    to.flags = header.flags;
    to.route = header.route;
    to.kinds = header.kinds;
    to.detail = header.detail;
    to.value = header.value;
  }
  // A follower's core holds these lines from the last time round.
  void fetch_ahead(uint64_t end) const {
    for (uint64_t ahead = 256; ahead <= 320; ahead += broker::kCacheLine)
      asm("prefetchw %0" : : "m"(*context_.ring.header_at(end + ahead)));
  }
  void publish(uint64_t end, broker::Route route);
  void open_fragment();
  void await_recorder(uint64_t end);
  void ring_followers(broker::Rest at_least);
  uint64_t find_tail();
  [[nodiscard]] bool leads_by(uint32_t now_ms, uint32_t halvings) const;

  const Context& context_;
  broker::DomainState& domain_;
  broker::RecordHeader header_;
  uint64_t unopened_ = 0;  // Payload that belongs to later fragments.
  uint64_t room_ = 0;
  std::byte* next_ = nullptr;
};

}  // namespace tandem::ipmon
