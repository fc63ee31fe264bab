// What keeps an agreed call away from the monitor, and from the other replicas.
#pragma once

#include <string>
#include <string_view>

#include "broker/window.h"
#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

// The errno if the table or the policy refuses it, which is then reported. Conditions on paths
// come later, as the call runs.
std::optional<int> denial_of(AgreedCall& call);

// What it returns instead, if it would reach the monitor or another replica.
Outcome guard(AgreedCall& call);

// The real pid that a descriptor stands for.
pid_t pid_behind(const Twin& leader, uint64_t fd);

// Returns the descriptor that the leader has just opened, or closes it and returns an error.
int64_t judge_opened_file(World& world, Twin& leader, uint64_t fd);

// The result of a transfer that ghumvee refuses, or serves to each replica itself.
Outcome serve_procfs(AgreedCall& call);

// The files of procfs that hold addresses, as one replica should see them.
// The result has the same length for every window, and shows nothing of the monitor.
using Renderer = std::string (*)(std::string_view leaders_text, broker::Window leader,
                                 broker::Window reader);

// Null for a file that all replicas can share as it is.
Renderer renderer_for(std::string_view name);

}  // namespace tandem::lockstep
