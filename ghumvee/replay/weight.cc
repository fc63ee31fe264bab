#include "ghumvee/replay/weight.h"

#include <sys/syscall.h>

#include "ghumvee/tasks/signal_actions.h"

namespace tandem::replay {

using broker::Class;

Weight weight_of(const broker::Row& row) {
  const uint32_t number = row.number;
  if (row.runs == broker::Runs::Never || changes_signal_handling(row) ||
      number == SYS_rt_sigreturn || number == SYS_arch_prctl || number == SYS_set_tid_address ||
      number == SYS_set_robust_list) {
    return Weight::Own;
  }
  switch (row.call_class) {
    case Class::Memory: return row.args[4].kind == broker::Kind::Fd ? Weight::Lookup : Weight::Own;
    case Class::Advice: return Weight::Own;
    case Class::Time:
    case Class::Info:
    case Class::Random:
    case Class::Wait: return Weight::Question;
    case Class::Lookup:
    case Class::Query:
    case Class::Open: return Weight::Lookup;
    default: break;
  }
  const bool is_setting = number == SYS_prctl || number == SYS_setrlimit ||
                          number == SYS_prlimit64 || number == SYS_personality;
  return is_setting || number == SYS_rt_sigtimedwait ? Weight::Question : Weight::Effect;
}

bool changes_signal_handling(const broker::Row& row) {
  return row.number == SYS_rt_sigaction || row.number == SYS_rt_sigprocmask ||
         row.number == SYS_sigaltstack;
}

bool opens_file(uint64_t number) {
  return number == SYS_open || number == SYS_openat || number == SYS_openat2 || number == SYS_creat;
}

bool makes_task(uint64_t number) {
  return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

bool runs_program(uint64_t number) { return number == SYS_execve || number == SYS_execveat; }

bool is_fault(const siginfo_t& info) {
  return info.si_code > 0 && (tasks::kFaultSignals & tracee::set_of(info.si_signo)) != 0;
}

}  // namespace tandem::replay
