// What happens when replicas differ.
#pragma once

#include <string>

#include "ghumvee/tasks/world.h"

namespace tandem::lockstep {

using Offenders = uint32_t;  // One bit for each follower that differs from the leader.

inline Offenders bit_of(const tasks::Twin& twin) { return 1U << twin.replica.index; }

// Reports it and ends the run by throwing. Under audit it evicts the offenders and returns true.
// It returns false if the leader has just been killed, which makes anything seem to differ.
// `remark` says what the offenders did, where their state does not.
bool diverge(tasks::World& world, tasks::Task& task, report::Reason reason, Offenders offenders,
             const std::string& remark = {});

// A replica has done what only an attack on the monitor would. If it is the leader, the run ends
// under audit too.
void violation(tasks::World& world, tasks::Task& task, tasks::Twin& twin, const std::string& what);

}  // namespace tandem::lockstep
