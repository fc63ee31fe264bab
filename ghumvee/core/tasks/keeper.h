// A process that shares a leader's descriptors and memory and never runs, so that both outlast it.
//
// The kernel does stop a killed tracee before it closes anything. But a resume that was meant for
// its previous stop can release it from there, and no request can rule that out.
#pragma once

#include <sched.h>

#include "ghumvee/core/space/companion.h"

namespace tandem::tasks {

using Keeper = space::Companion;

inline std::unique_ptr<Keeper> make_keeper(tracee::Reaper& reaper, space::Twin& twin) {
  return Keeper::start(reaper, twin, CLONE_VM, "tandem-keeper");
}

}  // namespace tandem::tasks
