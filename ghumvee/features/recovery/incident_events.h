#pragma once

#include "ghumvee/core/tasks/incident.h"
#include "ghumvee/formats/report/reporter.h"

namespace tandem::recovery {

// As events, and on standard error.
void tell_of(const tasks::Incident& incident, report::Reporter& reporter);

}  // namespace tandem::recovery
