// Decides who goes when replicas part, and notes the evidence.
#pragma once

#include <optional>

#include "ghumvee/core/tasks/parting.h"
#include "ghumvee/core/tasks/world.h"

namespace tandem::recovery {

// It takes each divergence away for its report, so it must be the last feature.
std::unique_ptr<tasks::Feature> arbiter(tasks::World& world);

using tasks::Decision;
using tasks::Offenders;

// With `is_overdue`, a replica that has still not come there hangs.
Decision by_majority(tasks::Task& task, Offenders offenders, bool is_overdue);
// The leader is right, unless it has crashed, hangs or is about to abort.
Decision by_survival(tasks::Task& task, Offenders offenders, bool is_overdue);

}  // namespace tandem::recovery
