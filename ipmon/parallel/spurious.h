// Steps that a parallel task takes in one replica only, because it has read a flag that another
// task sets: "is this initialised yet?". A follower passes over the leader's, and takes its own
// unordered. That is tolerated for locks and for harmless calls, and anything else is a divergence.
#pragma once

#include <optional>

#include "broker/capture.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

class Spurious {
 public:
  explicit Spurious(const Context& context)
      : context_(context), state_(context.domain.follower[context.process.replica]) {}

  // True if the ticket is now at the cursor. False if the leader has drawn none here.
  bool find_ticket(uint32_t tag);
  // Nothing if the call is to be checked against the record that is now at the cursor.
  std::optional<Outcome> answer(broker::Capture& call);

 private:
  template <typename Matches>
  bool skip_to(Matches matches);
  template <typename Matches>
  std::optional<uint64_t> look_ahead(Matches matches) const;
  [[nodiscard]] bool can_skip(const broker::RecordHeader& header) const;
  [[nodiscard]] bool is_harmless(const Row& row) const;
  [[nodiscard]] bool has_result(uint64_t enter) const;
  void skip_step();
  void count_step();
  void let_others_catch_up() const;

  const Context& context_;
  broker::FollowerState& state_;
};

}  // namespace tandem::ipmon
