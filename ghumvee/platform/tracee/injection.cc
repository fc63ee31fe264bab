// Calls that ghumvee makes in a tracee's name.
#include <sys/syscall.h>

#include <cerrno>
#include <utility>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/tracee/tracee.h"

namespace tandem::tracee {
namespace {

constexpr uint64_t kCodeSegment = 0x33;
constexpr uint64_t kStackSegment = 0x2b;

}  // namespace

void Tracee::start_call(uint64_t number, const broker::Arguments& arguments) {
  Registers call = edit_registers();
  notice_exit_stop();
  set_arguments(call, arguments);
  // A call that has not run yet can be swapped for this one, which saves a stop.
  is_relayed_ = at_call_entry_ && relay_ != 0;
  if (is_relayed_) call.rip = relay_;
  if (at_call_entry_) {
    call.orig_rax = number;
    registers_->orig_rax = kNoCall;
  } else {
    call.orig_rax = kNoCall;
    call.rax = number;
    call.rip = injection_site_;
    // A signal frame can have left anything in these.
    call.cs = kCodeSegment;
    call.ss = kStackSegment;
    call.eflags = 0;
  }
  request(PTRACE_SETREGS, 0, &call);
  calling_ = true;
  call_event_ = 0;
  restart(at_call_entry_ && !is_relayed_ ? PTRACE_SYSCALL : PTRACE_CONT, 0);
  if (has_fallen_) end_call();
}

bool Tracee::advance_call(Stop stop) {
  if (stop.is_call_exit()) {
    end_call();
  } else if (stop.is_call_entry()) {
    std::exchange(is_relayed_, false) ? end_relayed_call() : resume_to_call_exit();
  } else if (stop.is_pause()) {
    resume_as_before();
  } else if (stop.is_signal()) {
    put_off_signal(stop.signal());
  } else {
    call_event_ = stop.event();
  }
  return !calling_ || call_event_ != 0;
}

void Tracee::continue_call() {
  call_event_ = 0;
  resume_to_call_exit();
}

// The kernel queues a signal again if the tracer lets it through while it is blocked.
void Tracee::put_off_signal(int signal) {
  const siginfo_t info = signal_info();
  if (signal == SIGSTOP) {
    owes_sigstop_ = true;
    return resume_as_before();
  }
  // The kernel may have queued a fault, such as for a bad signal frame. That must meet the others.
  const bool is_fault = signal == SIGSEGV && info.si_code > 0;
  if (is_fault && info.si_code != SI_KERNEL)
    throw Error("cannot make a call in a replica: IP-MON's code is gone");
  const SignalSet mask = signal_mask();
  if (!mask_before_call_) mask_before_call_ = mask;
  if (!is_fault && (wanted_signals_ & set_of(signal)) != 0) {
    taken_signal_ = info;
    set_signal_mask(kAllSignals);
    return resume_as_before();
  }
  set_signal_mask(mask | set_of(signal));
  resume_as_before(signal);
}

void Tracee::end_call() {
  request(PTRACE_GETREGS, 0, &after_call_);
  note_end_of_call();
}

void Tracee::end_relayed_call() {
  request(PTRACE_GETREGS, 0, &after_call_);
  const bool is_restarted = !gone_ && after_call_.rip == relay_;
  if (is_restarted) return resume_to_call_exit();
  after_call_.rax = after_call_.rdi;
  note_end_of_call();
}

void Tracee::note_end_of_call() {
  calling_ = false;
  if (gone_) after_call_.rax = -ESRCH;
  registers_->fs_base = after_call_.fs_base;
  if (const auto mask = std::exchange(mask_before_call_, std::nullopt)) set_signal_mask(*mask);
}

void Tracee::close_on_return(uint64_t fd, uint64_t relay_end) {
  relay_ = 0;
  last_close_ = {fd, relay_end};
}

void Tracee::keep_registers_of_call() { registers_ = after_call_; }

int64_t Tracee::finish_call() {
  while (calling_) {
    if (call_event_ != 0) {
      child_ = static_cast<RealPid>(event_message());
      continue_call();
    } else if (const std::optional<Stop> stop = wait()) {
      advance_call(*stop);
    } else {
      end_call();
    }
  }
  return call_result();
}

int64_t Tracee::call(uint64_t number, const broker::Arguments& arguments) {
  start_call(number, arguments);
  return finish_call();
}

RealPid Tracee::clone(const broker::Arguments& arguments) {
  const SignalSet mask = signal_mask();
  set_signal_mask(kAllSignals);  // A pending signal would make the call fail.
  child_ = {};
  call(SYS_clone, arguments);
  set_signal_mask(mask);
  return child_;
}

// The kernel hands out signals on the way to the injected call, which itself does nothing.
std::optional<siginfo_t> Tracee::take_pending_signal(SignalSet wanted) {
  wanted_signals_ = wanted;
  call(SYS_getpid, {});
  wanted_signals_ = 0;
  return std::exchange(taken_signal_, std::nullopt);
}

}  // namespace tandem::tracee
