// How IP-MON asks ghumvee about a call, where replicas may be unlike.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "broker/call_table.h"
#include "broker/window.h"

namespace tandem::broker {

// A replica's own descriptors are numbered from here, past all that the kernel can give.
inline constexpr uint64_t kFirstPrivateFd = 1U << 30U;

constexpr bool is_private_fd(uint64_t fd) { return fd >= kFirstPrivateFd && fd <= INT32_MAX; }

inline constexpr std::string_view kOwnMap = "/proc/self/maps";

// The call traps as for lockstep, but ghumvee answers this replica alone, and at once.
enum class Question : uint8_t {
  None,
  IsOwn,     // Is this call the replica's own business? If so, run it.
  Differs,   // What to do about this call and the Enter record at the cursor?
  Resulted,  // The record at the cursor is the Result of the leader's call that was paired.
  TookOver,  // There will be no such record.
};

enum class Ruling : uint8_t {
  AsUsual,
  Done,   // The call has returned, and its outputs are staged.
  Agree,  // The leader's call counts as this one.
  Skip,   // Pass over the leader's call, and ask again.
  Diverge,
};

struct Consultation {
  Question question;
  Ruling ruling;
  bool wants_result;  // After Agree or Skip: ask Question::Resulted.
  bool is_in_rule;    // Then even equal calls are ghumvee's business.
};

class RowSet {
 public:
  void add(const Row& row) { words_[index_of(row) / 64] |= uint64_t{1} << index_of(row) % 64; }
  [[nodiscard]] bool has(size_t row) const { return (words_[row / 64] >> row % 64 & 1U) != 0; }

 private:
  std::array<uint64_t, kMaxRows / 64> words_;
};

// Zeroed, it says that the replicas are alike.
struct Unlikeness {
  bool consults;
  bool has_own_layouts;  // Each replica has a layout of its own.
  Span loader;
  RowSet maybe_own;
  RowSet watched;  // A rule may start at these though the calls are equal.
};

// Only such a record can be judged as a whole: the leader can finish it while the follower waits.
constexpr uint64_t largest_judged_record(uint64_t ring_bytes) { return ring_bytes / 4; }

}  // namespace tandem::broker
