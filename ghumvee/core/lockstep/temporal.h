// Once enough like calls have been approved, opens a window in which IP-MON relaxes a share of
// them.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

class TemporalExemptions final : public tasks::Feature {
 public:
  explicit TemporalExemptions(World& world) : world_(world) {}

  Co<Outcome> before_call(Task& task, const broker::Capture& call) override;

 private:
  void count(Task& task, const broker::Capture& call);

  World& world_;
  // How often ghumvee has approved like calls, by row, site and kinds.
  std::map<std::tuple<size_t, uint64_t, broker::FdKinds>, uint32_t> approvals_;
};

}  // namespace tandem::lockstep
