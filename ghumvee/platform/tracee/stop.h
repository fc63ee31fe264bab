#pragma once

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdint>

namespace tandem::tracee {

// A process or thread as the kernel knows it. The program sees only the leader's.
enum class RealPid : pid_t {};
constexpr pid_t raw(RealPid pid) { return static_cast<pid_t>(pid); }

// The kernel's sigset_t.
using SignalSet = uint64_t;
constexpr SignalSet set_of(int signal) { return SignalSet{1} << (signal - 1); }
inline constexpr SignalSet kAllSignals = ~SignalSet{0};

// The `si_code` of an exit stop, and what waitpid gives as its signal and event.
inline constexpr int kExitStopCode = PTRACE_EVENT_EXIT << 8 | SIGTRAP;

// What waitpid said about a tracee.
struct Stop {
  RealPid tid{};
  int status = 0;

  [[nodiscard]] bool is_death() const { return WIFEXITED(status) || WIFSIGNALED(status); }
  [[nodiscard]] int event() const { return is_death() ? 0 : status >> 16; }
  [[nodiscard]] int signal() const { return WSTOPSIG(status); }

  // It is dying, and has closed nothing yet.
  [[nodiscard]] bool is_exit() const { return event() == PTRACE_EVENT_EXIT; }
  [[nodiscard]] bool is_call_entry() const { return event() == PTRACE_EVENT_SECCOMP; }
  [[nodiscard]] bool is_call_exit() const { return !is_death() && signal() == (SIGTRAP | 0x80); }
  [[nodiscard]] bool is_signal() const { return !is_death() && event() == 0 && !is_call_exit(); }
  // A group-stop, the end of one, an interrupt, or a new task's first stop.
  [[nodiscard]] bool is_pause() const { return event() == PTRACE_EVENT_STOP; }
  [[nodiscard]] bool is_group_stop() const { return is_pause() && signal() != SIGTRAP; }
};

}  // namespace tandem::tracee
