// What a process does with each signal. Every change goes through ghumvee.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>

#include "broker/window.h"
#include "ghumvee/platform/tracee/stop.h"

namespace tandem::tasks {

// The signals that an instruction can raise. The kernel resets their handlers if they are blocked.
inline constexpr tracee::SignalSet kFaultSignals = tracee::set_of(SIGSEGV) |
                                                   tracee::set_of(SIGBUS) | tracee::set_of(SIGILL) |
                                                   tracee::set_of(SIGFPE) | tracee::set_of(SIGTRAP);
inline constexpr tracee::SignalSet kCrashSignals = kFaultSignals | tracee::set_of(SIGABRT);

// An instruction has raised it, and nobody has sent it.
inline bool is_fault(const siginfo_t& info) {
  return info.si_code > 0 && (kFaultSignals & tracee::set_of(info.si_signo)) != 0;
}

// The kernel's struct sigaction, with portable addresses.
struct SignalAction {
  static constexpr uint64_t kDefault = 0;
  static constexpr uint64_t kIgnore = 1;

  uint64_t handler = kDefault;
  uint64_t flags = 0;
  uint64_t restorer = 0;
  tracee::SignalSet mask = 0;
};

enum class Disposition : uint8_t { Handle, Ignore, Stop, Terminate };

class SignalActions {
 public:
  // Those that a child of ghumvee has after exec.
  static SignalActions inherited();

  SignalAction& operator[](int signal) { return actions_.at(signal - 1); }
  const SignalAction& operator[](int signal) const { return actions_.at(signal - 1); }
  [[nodiscard]] Disposition disposition(int signal) const;
  [[nodiscard]] tracee::SignalSet handled() const;
  [[nodiscard]] bool reaps_children_itself() const;
  [[nodiscard]] SignalActions after_exec() const;

 private:
  std::array<SignalAction, 64> actions_{};
};

// With the pointer that it may carry moved to another window.
siginfo_t translated(siginfo_t info, broker::Window from, broker::Window to);

// Whether its value can be a pointer of the program's.
bool has_pointer(const siginfo_t& info);

}  // namespace tandem::tasks
