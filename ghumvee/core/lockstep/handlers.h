// The ways in which an agreed call runs. Only the `handle_` functions need more than the row.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

Co<Outcome> run_as_row_says(AgreedCall& call);

Co<Outcome> run_in_leader(AgreedCall& call);
Co<Outcome> run_everywhere(AgreedCall& call);
Co<Outcome> run_by_handler(AgreedCall& call);
// From the leader's scratch memory to the followers'.
void carry_outputs(AgreedCall& call, int64_t result);

Co<Outcome> handle_mmap(AgreedCall& call);
Co<Outcome> handle_munmap(AgreedCall& call);
Co<Outcome> handle_mremap(AgreedCall& call);
Co<Outcome> handle_mprotect(AgreedCall& call);
Co<Outcome> handle_brk(AgreedCall& call);
Co<Outcome> handle_mlockall(AgreedCall& call);

Co<Outcome> handle_clone(AgreedCall& call);
Co<Outcome> handle_exec(AgreedCall& call);
Co<Outcome> handle_exit(AgreedCall& call);
Co<Outcome> handle_thread_word(AgreedCall& call);
Co<Outcome> handle_dumpable(AgreedCall& call);
// After the leader has waited for children.
Co<> reap_in_followers(AgreedCall& call);

Co<Outcome> handle_sigaction(AgreedCall& call);
Co<Outcome> handle_sigreturn(AgreedCall& call);
// After the kernel has changed it in all twins.
void note_signal_mask(Task& task);

// Before and after the leader runs the call. The latter returns its result for the program.
void name_real_pids(AgreedCall& call);
int64_t show_visible_pids(AgreedCall& call, int64_t result);

}  // namespace tandem::lockstep
