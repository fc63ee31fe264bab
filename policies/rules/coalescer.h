// Compares the bytes that two replicas write to a descriptor, however each cuts them into calls.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "policies/rules/call.h"

namespace tandem::rules {

// The leader is never ahead: its write is approved only when the follower has shown every byte of
// it. The follower may be, by bytes that it was told are written and that the leader is about to.
class Coalescer {
 public:
  enum class Fit : uint8_t {
    None,
    FollowerIsShorter,  // Call `credit`.
    LeaderIsCovered,    // Approve the leader's write, and call `settle` with its result.
  };

  [[nodiscard]] Fit fit(const Call& leader, const Call& follower) const;
  // Both give what the follower's call returns. `settle` gives nothing if the call has more bytes.
  int64_t credit(const Call& follower);
  std::optional<int64_t> settle(int64_t leader_result);
  int64_t cut_short() { return static_cast<int64_t>(std::exchange(done_, 0)); }
  void approve(const Call& leader, const Call& follower);

  // The leader has written only a part of the follower's present call.
  [[nodiscard]] bool is_within_call() const { return done_ != 0; }
  [[nodiscard]] bool is_ahead_on(const Call& call) const;
  [[nodiscard]] bool is_level() const { return done_ == 0 && ahead_.empty(); }
  // If the call closes descriptors, the leader has given up on what it could not write to them.
  void note_agreed(const Call& call);

 private:
  struct Approved {
    uint64_t fd = 0;
    size_t leader_size = 0;
    size_t follower_size = 0;
  };

  [[nodiscard]] std::string_view ahead_on(uint64_t fd) const;

  std::map<uint64_t, std::string> ahead_;  // Credited bytes by descriptor; no entry is empty.
  size_t done_ = 0;                        // How much of the follower's present call is written.
  Approved approved_;
};

}  // namespace tandem::rules
