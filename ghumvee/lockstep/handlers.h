// The ways in which an agreed call runs. Only the `handle_` functions need more than the row.
#pragma once

#include "ghumvee/lockstep/call.h"

namespace tandem::lockstep {

Co<Outcome> run_as_row_says(Call& call);

Co<Outcome> run_in_leader(Call& call);
Co<Outcome> run_everywhere(Call& call);
Co<Outcome> run_by_handler(Call& call);
// From the leader's scratch memory to the followers'.
void carry_outputs(Call& call, int64_t result);

Co<Outcome> handle_mmap(Call& call);
Co<Outcome> handle_munmap(Call& call);
Co<Outcome> handle_mremap(Call& call);
Co<Outcome> handle_mprotect(Call& call);
Co<Outcome> handle_brk(Call& call);

Co<Outcome> handle_clone(Call& call);
Co<Outcome> handle_exec(Call& call);
Co<Outcome> handle_exit(Call& call);
Co<Outcome> handle_thread_word(Call& call);
Co<Outcome> handle_dumpable(Call& call);
// After the leader has waited for children.
Co<> reap_in_followers(Call& call);

Co<Outcome> handle_sigaction(Call& call);
Co<Outcome> handle_sigreturn(Call& call);

}  // namespace tandem::lockstep
