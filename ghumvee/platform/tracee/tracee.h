// One traced thread.
//
// SIGKILL can take a tracee at any moment. From then on these functions do nothing, calls give
// -ESRCH, and the death itself comes through the Reaper.
#pragma once

#include <sys/user.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "broker/row.h"
#include "ghumvee/platform/tracee/reaper.h"
#include "ghumvee/platform/tracee/remote_memory.h"

namespace tandem::tracee {

using Registers = user_regs_struct;
inline constexpr uint64_t kNoCall =
    ~uint64_t{0};  // In orig_rax: the kernel skips, and never restarts.
inline constexpr uint64_t kSyscallBytes = 2;

// Sent to get a tracee to a signal-delivery stop, where it is swapped for the real signal. Sending
// that one could merge with, or queue behind, another of its kind.
inline constexpr int kCarrier = SIGSTKFLT;

// Forks a child, which is traced by the time that it calls `become`. That must not return. With
// `stops_at_exit`, it and its descendants stop before they die.
RealPid spawn(const std::function<void()>& become, bool stops_at_exit = false);

// Of the call at which a tracee has stopped.
uint32_t number_in(const Registers& registers);
broker::Arguments arguments_in(const Registers& registers);
void set_arguments(Registers& registers, const broker::Arguments& arguments);
// Of a stopped tracee: its own, or those for its whole process.
std::vector<siginfo_t> pending_signals(RealPid tid, bool of_process);
// A field of /proc/PID/status, such as SigCgt. A zombie has these too.
SignalSet signals_in_status(RealPid tid, const std::string& field);
// Of all threads of a process. It is 0 once that has gone.
std::chrono::nanoseconds cpu_time_of(RealPid process);

class Tracee {
 public:
  Tracee(Reaper& reaper, RealPid tid) : reaper_(&reaper), tid_(tid) {}

  [[nodiscard]] RealPid tid() const { return tid_; }
  void rename(RealPid tid) { tid_ = tid; }  // As exec does to a second thread.
  [[nodiscard]] RemoteMemory memory() const { return RemoteMemory(tid_); }
  [[nodiscard]] std::string proc_path(std::string_view name) const;
  [[nodiscard]] std::string descriptor_path(uint64_t fd) const;
  // For a tracee that should be stopped, or is in an injected call.
  bool is_gone();
  [[nodiscard]] bool is_known_gone() const { return gone_; }
  // Its exit stop or its death has been noted, so it has run its last instruction.
  [[nodiscard]] bool has_fallen() const { return has_fallen_; }

  // Every stop must be noted before the functions below are used.
  void note(Stop stop);
  // Blocks for a stop that is sure to come at once. Null if the tracee has died.
  std::optional<Stop> wait();
  // The same, but stop signals and interrupts wait until the next `resume`.
  std::optional<Stop> wait_past_pauses();
  // Interrupts it and waits for its next stop, of whatever kind. Null if it has died, or has not
  // been resumed from its last stop, since no other would come then.
  std::optional<Stop> pause();

  // As they will be when it resumes. Injected calls leave them alone.
  const Registers& registers();
  Registers& edit_registers();
  [[nodiscard]] uint64_t event_message();
  [[nodiscard]] bool is_native_call();  // And not one through a 32-bit entry point.
  [[nodiscard]] siginfo_t signal_info();
  void set_signal_info(const siginfo_t& info);
  [[nodiscard]] SignalSet signal_mask();
  void set_signal_mask(SignalSet mask);
  [[nodiscard]] std::optional<uint32_t> key_rights();  // PKRU

  void resume(int signal = 0);
  void resume_to_call_exit();
  void resume_as_before(int signal = 0);
  void step(int signal);
  void stay_stopped();  // In a group-stop, until SIGCONT.
  void interrupt();
  // Resumes after the call at which it stopped, which does not run if it has not yet.
  void return_from_call(int64_t result);
  // Has it make the call that it has stopped at, and go on without another stop.
  void let_call_run(uint64_t number, const broker::Arguments& arguments);

  // For a call through the vsyscall page: skips it, and stops the tracee again in the caller.
  std::optional<Stop> skip_vsyscall();

  // Brings it to a signal-delivery stop, at which any signal can be given. False if it has died.
  bool stop_for_signal(RealPid process);
  // From such a stop to the handler's first instruction, where it stops with SIGTRAP. Another stop
  // means that the frame does not fit on the stack. `mask` is in force while the frame is built,
  // and `mask_after` when the handler has returned.
  std::optional<Stop> enter_handler(int signal, SignalSet mask, SignalSet mask_after);

  // Injected calls run from the `syscall` instruction at this address.
  void inject_at(uint64_t address) { injection_site_ = address; }
  // `start_call`, then `advance_call` with each stop until it gives true: the call has returned,
  // or it is at a clone or exec event, from which `continue_call` goes on.
  void start_call(uint64_t number, const broker::Arguments& arguments);
  bool advance_call(Stop stop);
  void continue_call();
  [[nodiscard]] bool is_calling() const { return calling_; }
  [[nodiscard]] int call_event() const { return call_event_; }
  [[nodiscard]] int64_t call_result() const { return static_cast<int64_t>(after_call_.rax); }
  // At a call that has not run, injected calls then take one stop each in place of two, by way of
  // `ipmon_relay`. That is not for those that clone, exec or return from a signal.
  void relay_calls(uint64_t relay) { relay_ = relay; }
  // Ends that. `return_from_call` will close the descriptor, by way of `ipmon_relay_end`.
  void close_on_return(uint64_t fd, uint64_t relay_end);
  // For sigreturn and exec, which replace them all.
  void keep_registers_of_call();

  // Blocking forms, for calls that cannot wait on anything.
  int64_t finish_call();
  int64_t call(uint64_t number, const broker::Arguments& arguments);
  // Returns the child, which will stop before it runs, or 0.
  RealPid clone(const broker::Arguments& arguments);
  // Dequeues a pending signal that is in `wanted` and not blocked.
  std::optional<siginfo_t> take_pending_signal(SignalSet wanted);

 private:
  long request(int what, uint64_t address = 0, const void* data = nullptr);
  void restart(int how, int signal);
  void write_registers();
  void notice_exit_stop();
  void put_off_signal(int signal);
  void end_call();
  void end_relayed_call();
  void note_end_of_call();

  Reaper* reaper_;
  RealPid tid_;
  bool gone_ = false;
  bool has_fallen_ = false;
  bool awaits_resume_ = false;
  bool at_call_entry_ = false;
  bool owes_sigstop_ = false;
  int last_restart_ = PTRACE_CONT;
  std::optional<Registers> registers_;
  bool registers_changed_ = false;

  uint64_t injection_site_ = 0;
  uint64_t relay_ = 0;
  bool is_relayed_ = false;  // The call in progress.
  struct LastClose {
    uint64_t fd, relay_end;
  };
  std::optional<LastClose> last_close_;
  bool calling_ = false;
  int call_event_ = 0;
  RealPid child_{};  // Of the latest call that was made in a blocking form.
  Registers after_call_{};
  std::optional<SignalSet> mask_before_call_;
  SignalSet wanted_signals_ = 0;
  std::optional<siginfo_t> taken_signal_;
};

}  // namespace tandem::tracee
