// Notices a process that connects to itself, since it could see that its own output is late.
#pragma once

#include "broker/capture.h"
#include "broker/hash_set.h"
#include "ipmon/base/context.h"

namespace tandem::ipmon {

class OwnPorts {
 public:
  explicit OwnPorts(const Context& context)
      : context_(context), state_(*context.hidden<State>(broker::hidden::kOwnPorts)) {}

  // For calls of the class Network.
  void before(const broker::Capture& call);
  void after(const broker::Capture& call);

  // Whether the peer of this TCP socket may be the process itself.
  [[nodiscard]] bool may_lead_back(uint64_t fd) const;

 private:
  struct State {
    broker::SmallSet listening;
    bool has_called_itself;
  };
  static_assert(broker::hidden::kOwnPorts + sizeof(State) <= broker::hidden::kStackNotes);

  const Context& context_;
  State& state_;
};

}  // namespace tandem::ipmon
