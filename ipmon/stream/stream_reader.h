// A follower's end of the stream. A task runs when the record at the cursor is its own, which is
// how the leader's turns repeat here.
#pragma once

#include <optional>
#include <span>

#include "ipmon/base/context.h"

namespace tandem::ipmon {

enum class Reading : uint8_t { Whole, Void, Ended, Excused };

class StreamReader {
 public:
  explicit StreamReader(const Context& context)
      : context_(context), state_(context.domain.follower[context.process.replica]) {}

  // A record is `begin`, then `expect` or `take` for all of the payload, and `finish`. Anything
  // that differs from what this replica did is a mismatch. With `soon`, the leader is about to
  // append it.
  //
  // If a leader is replaced, its last record may be void, and the stream ends for its heir. The
  // rest of these calls then do nothing, and `finish` tells.
  const broker::RecordHeader& begin(broker::RecordType type, bool soon = false);
  void expect(const void* data, uint64_t size);
  // Call this after the last `expect`. If ghumvee has excused a difference, it passes over the
  // rest.
  bool take_excuse();
  void take(void* to, uint64_t size);
  void skip_payload();
  bool expect_end();  // Whether `finish` will give Whole. Until that, no other task goes on.
  Reading finish();

  // Waits as `begin` does, but takes nothing and objects to nothing. False unless it is a call.
  bool peek(broker::RecordHeader& enter);
  [[nodiscard]] std::span<const std::byte> peeked() const { return {next_, left_}; }
  // Until the other fragments of this record are there too, if it is small enough to be judged.
  void await_rest() const;

  // If both records of a plain, relaxed call with these arguments are there, this copies the
  // outputs and gives the result. It does not wait, and objects to nothing.
  std::optional<int64_t> peek_relaxed_call(uint16_t row, std::span<const std::byte> arguments,
                                           std::span<std::byte> outputs);
  void pass_peeked_call() { advance_to(peeked_end_); }

  // For a lane: waits for the next record, which would be of the type `awaited` if not a ticket.
  const broker::RecordHeader& upcoming(broker::RecordType awaited = broker::RecordType::Enter);

  // Before this task stops in ghumvee: the others must not depend on it to watch the stream.
  void step_aside();

  // ghumvee comes back from this only if it has outvoted the leader.
  void mismatch();
  [[nodiscard]] bool is_reading() const { return reading_ == Reading::Whole; }

 private:
  template <typename Use>
  void consume(uint64_t size, Use use);
  void await_fragment(broker::RecordType type, bool soon);
  void differ();
  bool find_fragment(broker::RecordType type, bool soon);
  bool await_own_record(broker::RecordType type);
  void next_fragment();
  void advance() { advance_to(cursor_ + broker::record_bytes(header_.size)); }
  void advance_to(uint64_t end);
  void note_work();
  [[nodiscard]] uint16_t next_task() const;
  void ring(uint16_t task);

  const Context& context_;
  broker::FollowerState& state_;
  broker::RecordHeader header_;
  Reading reading_ = Reading::Whole;
  uint64_t cursor_ = 0;
  uint64_t peeked_end_ = 0;
  uint64_t earlier_bytes_ = 0;  // Of the payload, in earlier fragments.
  uint64_t left_ = 0;
  const std::byte* next_ = nullptr;
};

}  // namespace tandem::ipmon
