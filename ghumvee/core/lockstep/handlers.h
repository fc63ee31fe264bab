// The ways in which an agreed call runs. Only the `handle_` functions need more than the row.
#pragma once

#include "ghumvee/core/lockstep/call.h"

namespace tandem::lockstep {

Co<Outcome> run_as_row_says(AgreedCall& call);

Co<Outcome> run_in_leader(AgreedCall& call);
Co<Outcome> run_everywhere(AgreedCall& call);
Co<Outcome> run_by_handler(AgreedCall& call);

// A call that the leader makes in place of the agreed one, after ghumvee has made others in its
// name.
struct Substitute {
  uint64_t number;
  Arguments arguments;
};
Co<int64_t> run_instead(AgreedCall& call, Substitute substitute);
// For one that returns 0 or an error. ghumvee does nothing else meanwhile.
Co<int64_t> run_at_once_instead(AgreedCall& call, Substitute substitute);
// If the leader has been killed before the call could run.
Co<int64_t> leave_to_heir(AgreedCall& call);

// From the leader's scratch memory to the followers'.
void carry_outputs(AgreedCall& call, int64_t result);

Co<Outcome> handle_mmap(AgreedCall& call);
Co<Outcome> handle_munmap(AgreedCall& call);
Co<Outcome> handle_mremap(AgreedCall& call);
Co<Outcome> handle_mprotect(AgreedCall& call);
Co<Outcome> handle_brk(AgreedCall& call);
Co<Outcome> handle_mlockall(AgreedCall& call);

Co<Outcome> handle_clone(AgreedCall& call);
// `keeps_program` is asked once the leader has loaded it, and ends the process if it says no.
Co<Outcome> handle_exec(AgreedCall& call, std::function<bool()> keeps_program = {});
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
