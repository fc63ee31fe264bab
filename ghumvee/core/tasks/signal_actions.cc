#include "ghumvee/core/tasks/signal_actions.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace tandem::tasks {

SignalActions SignalActions::inherited() {
  SignalActions own;
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, nullptr, &own[signal], sizeof(tracee::SignalSet));
  }
  return own.after_exec();
}

Disposition SignalActions::disposition(int signal) const {
  const uint64_t handler = (*this)[signal].handler;
  if (handler == SignalAction::kIgnore) return Disposition::Ignore;
  if (handler != SignalAction::kDefault) return Disposition::Handle;
  switch (signal) {
    case SIGCHLD:
    case SIGCONT:
    case SIGURG:
    case SIGWINCH: return Disposition::Ignore;
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU: return Disposition::Stop;
    default: return Disposition::Terminate;
  }
}

tracee::SignalSet SignalActions::handled() const {
  tracee::SignalSet signals = 0;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (disposition(signal) == Disposition::Handle) signals |= tracee::set_of(signal);
  }
  return signals;
}

bool SignalActions::reaps_children_itself() const {
  const SignalAction& action = (*this)[SIGCHLD];
  return action.handler != SignalAction::kIgnore && (action.flags & SA_NOCLDWAIT) == 0;
}

SignalActions SignalActions::after_exec() const {
  SignalActions fresh;
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((*this)[signal].handler == SignalAction::kIgnore)
      fresh[signal].handler = SignalAction::kIgnore;
  }
  return fresh;
}

bool has_pointer(const siginfo_t& info) { return info.si_code < 0 && info.si_code != SI_TKILL; }

siginfo_t translated(siginfo_t info, broker::Window from, broker::Window to) {
  if (!has_pointer(info)) return info;
  const uint64_t value = to.to_local(from.to_portable(reinterpret_cast<uint64_t>(info.si_ptr)));
  info.si_ptr = reinterpret_cast<void*>(value);
  return info;
}

}  // namespace tandem::tasks
