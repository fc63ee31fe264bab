// A signal that the program sends to its own processes, noted before the call runs. So the end that
// SIGKILL brings is no failure of a replica, and another signal outlasts a leader that dies with
// it.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

class Sending {
 public:
  // Any other call leaves it empty.
  explicit Sending(const AgreedCall& call);
  // If the call has failed or has not run.
  void take_back();

 private:
  World& world_;
  int signal_ = 0;
  std::vector<tasks::VisiblePid> targets_;
};

}  // namespace tandem::lockstep
