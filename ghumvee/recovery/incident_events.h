#pragma once

#include "ghumvee/report/reporter.h"
#include "ghumvee/tasks/incident.h"

namespace tandem::recovery {

// As events, and on standard error.
void tell_of(const tasks::Incident& incident, report::Reporter& reporter);

}  // namespace tandem::recovery
