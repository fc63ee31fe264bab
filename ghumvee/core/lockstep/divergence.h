// What happens when replicas differ.
#pragma once

#include <string>

#include "ghumvee/core/tasks/world.h"

namespace tandem::lockstep {

using tasks::bit_of;
using tasks::Offenders;

// These followers differ from the leader. It reports that and ends the run by throwing, or evicts
// those that the mode finds wrong. True if the task can go on with its leader. Otherwise the leader
// is evicted or has been killed, or the others have yet to vote and it must be called again.
bool diverge(tasks::World& world, tasks::Task& task, report::Reason reason, Offenders offenders);

// The same for a follower that has found the record at its cursor to differ.
void diverge_at_record(tasks::World& world, tasks::Task& task, const tasks::Twin& follower);

// The twin has failed whatever the others do, and `what` says how. If it is the leader, the run
// ends under audit too.
void fail(tasks::World& world, tasks::Task& task, tasks::Twin& twin, report::Reason reason,
          const std::string& what);

// The twin has found a fault of the program's, which the leader has too but cannot tell. So only an
// audit goes on, without the twin.
void fail_with_leader(tasks::World& world, tasks::Task& task, tasks::Twin& twin,
                      report::Reason reason, const std::string& what);

// Resumes a follower that has stopped at an Enter record, and whose Excuse has been given.
void let_go_on(tasks::World& world, tasks::Task& task, tasks::Twin& follower);

// A replica has done what only an attack on the monitor would.
void violation(tasks::World& world, tasks::Task& task, tasks::Twin& twin, const std::string& what);

// Drops a replica that has done nothing wrong. Throws an Error, and changes nothing, if it cannot
// be spared.
void evict(tasks::World& world, uint32_t replica, const std::string& why);

}  // namespace tandem::lockstep
