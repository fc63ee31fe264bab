// The format of the stream: what the leader did, as a sequence of records.
#pragma once

#include <cstdint>

#include "broker/route.h"

namespace tandem::broker {

enum class RecordType : uint8_t {
  Start,   // A new task takes the turn for the first time.
  Enter,   // Payload: the compared arguments, then a PieceHeader and its bytes for each input.
  Result,  // Payload: a 64-bit length and its bytes for each output.
  Signal,  // Payload: the siginfo_t that every replica got here.
  Order,   // A parallel task has taken the clock `row`. The value is a Ticket of
           // broker/clock_table.h.
};

// A payload that does not fit continues in the task's next record, which repeats the header.
inline constexpr uint8_t kMoreFragments = 1;
inline constexpr uint8_t kSignalFollows = 2;
inline constexpr uint8_t kCallContinues = 4;  // The next Enter record is the rest of this call.
// On an Enter record: each replica also sends the call to the courier. Recordings leave this out.
inline constexpr uint8_t kForCourier = 8;
// On the Enter record of a write: the bytes may differ without an attack, so only ghumvee or the
// courier compares them.
inline constexpr uint8_t kMayDiffer = 16;
// On the Result record of a read: each follower asks ghumvee for its own form of some bytes.
inline constexpr uint8_t kHasOwnBytes = 32;
// On the Result record of a read: the kernel has thrown the bytes away.
inline constexpr uint8_t kDiscarded = 64;

inline constexpr uint64_t kParcelAlignment = 64;

struct RecordHeader {
  uint32_t size = 0;  // Of this fragment's payload.
  uint32_t sequence = 0;
  uint32_t time_ms = 0;
  uint16_t stream = 0;
  uint16_t task = 0;
  uint16_t row = 0;
  RecordType type = RecordType::Start;
  uint8_t flags = 0;
  Route route = Route::Lockstep;
  FdKinds kinds = 0;
  // Order: the task that had the clock before. Enter: the stride of its parcel, in
  // kParcelAlignment.
  uint16_t detail = 0;
  int64_t value = 0;  // Enter: the portable address of the call site. Result: what it returned.
};
inline constexpr size_t kRecordAlignment = 32;
static_assert(sizeof(RecordHeader) == kRecordAlignment);

// Which part of an argument a piece is.
enum class Part : uint8_t {
  Bytes,     // What it points to. Vectors are gathered, and a string ends with its NUL.
  Name,      // The socket address of a message.
  Control,   // The control data of a message.
  Capacity,  // 64-bit sizes of the room for outputs, where no argument gives them.
};

struct PieceHeader {
  uint32_t size = 0;
  uint8_t arg = 0;
  Part part = Part::Bytes;
  uint16_t faulted = 0;  // Memory ended after `size` bytes.
};

// Among the compared arguments, a pointer to a buffer is one of these.
enum PointerState : uint8_t { kNullPointer, kGoodPointer, kBadPointer };

}  // namespace tandem::broker
