#include "ghumvee/lockstep/handlers.h"

#include <sys/syscall.h>

#include "ghumvee/lockstep/apart.h"

namespace tandem::lockstep {

Co<Outcome> run_by_handler(Call& call) {
  switch (call.number) {
    case SYS_mmap: return handle_mmap(call);
    case SYS_munmap: return handle_munmap(call);
    case SYS_mremap: return handle_mremap(call);
    case SYS_mprotect: return handle_mprotect(call);
    case SYS_brk: return handle_brk(call);
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork: return handle_clone(call);
    case SYS_execve:
    case SYS_execveat: return handle_exec(call);
    case SYS_exit:
    case SYS_exit_group: return handle_exit(call);
    case SYS_set_tid_address:
    case SYS_set_robust_list: return handle_thread_word(call);
    case SYS_prctl: return handle_dumpable(call);
    case SYS_rt_sigaction: return handle_sigaction(call);
    case SYS_rt_sigreturn: return handle_sigreturn(call);
    default: throw Error(std::string("no handler for ") + call.row().name);
  }
}

Co<Outcome> run_as_row_says(Call& call) {
  if (call.process.space->is_apart() && call.row().call_class == broker::Class::Memory)
    return change_each_memory(call);
  switch (call.row().runs) {
    case broker::Runs::Leader: return run_in_leader(call);
    case broker::Runs::Everywhere: return run_everywhere(call);
    default: return run_by_handler(call);
  }
}

}  // namespace tandem::lockstep
