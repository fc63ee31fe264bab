#pragma once

#include "ghumvee/core/lockstep/divergence.h"

namespace tandem::lockstep {

// Notes the evidence around `task`, and drops the followers among `replicas`. If the leader is one
// of them, a succession begins.
void evict_replicas(tasks::World& world, tasks::Incident& incident, tasks::Task& task,
                    Offenders replicas);

}  // namespace tandem::lockstep
