// Calls for which the policy has conditions on paths. Each is made on the very files that were
// judged.
#pragma once

#include "ghumvee/core/lockstep/resolver.h"

namespace tandem::lockstep {

Co<Outcome> run_by_paths(AgreedCall& call);

// For a call of one replica's own, which must not wait. An open gets `how` in place of its flags.
int64_t run_alone_by_paths(const Judge& judge, const std::optional<open_how>& how = {});

// What openat2 makes of the flags and the mode that the older calls take.
open_how how_to_open(uint64_t flags, uint64_t mode);

// The errno if the policy refuses the program of an exec, or the interpreter of a script.
std::optional<int> refusal_of_program(const Judge& judge, Resolver& resolver);

// The path of an exec must reach the kernel as it is, so it may have come to mean another file. If
// the policy refuses that one, this ends the process before its first instruction.
bool keeps_new_program(const Judge& judge);

}  // namespace tandem::lockstep
