// The calls that meet a backlog: the courier's, and those in lockstep.
#pragma once

#include "broker/courier/host.h"
#include "ghumvee/core/space/companion.h"
#include "ghumvee/core/tasks/task.h"
#include "ghumvee/features/delivery/backlogs.h"

namespace tandem::delivery {

// For a courier that has stopped with a report about a backlog.
int64_t answer_report(Backlogs& backlogs, space::Companion& courier, courier::Report report,
                      const broker::Arguments& arguments);

// Keeps a lockstep call from overtaking a backlog. An answer takes the place of the call.
loop::Co<std::optional<int64_t>> respect_backlogs(Backlogs& backlogs, tasks::Task& task,
                                                  const broker::Capture& call);

}  // namespace tandem::delivery
