#include "ghumvee/features/replay/sandbox.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/programs.h"

namespace tandem::replay {
namespace {

sigset_t only_sigchld() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

void set_soft_limit(__rlimit_resource resource, uint64_t wanted) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(resource, &limit);
}

// By the raw calls, since libc keeps some signals for itself.
void take_signal_state(const recording::ProgramNote& program) {
  for (int signal = 1; signal < NSIG; ++signal) {
    const bool is_ignored = (program.ignored_signals & tracee::set_of(signal)) != 0;
    const std::array<uint64_t, 4> action{is_ignored ? 1U : 0U};
    syscall(SYS_rt_sigaction, signal, action.data(), nullptr, sizeof(tracee::SignalSet));
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &program.blocked_signals, nullptr,
          sizeof(tracee::SignalSet));
}

[[noreturn]] void enter_sandbox(const Launch& launch, const recording::ProgramNote& program) {
  close_range(0, ~0U, 0);
  set_soft_limit(RLIMIT_CORE, 0);
  set_soft_limit(RLIMIT_STACK, program.stack_limit);
  set_soft_limit(RLIMIT_NOFILE, descriptor_limit_for(program));
  // So that each replay goes the same way, and sanitizers find their ranges free.
  personality(ADDR_NO_RANDOMIZE);
  take_signal_state(program);

  const std::vector<char*> command = pointers_to(launch.command);
  const std::vector<char*> environment = pointers_to(launch.environment);
  sock_filter trap_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
  const sock_fprog filter{1, &trap_all};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execve(launch.executable.c_str(), command.data(), environment.data());
  }
  _exit(1);
}

}  // namespace

uint64_t descriptor_limit_for(const recording::ProgramNote& program) {
  constexpr uint64_t kLeast = 256;
  constexpr uint64_t kMost = 65536;
  rlimit own{};
  getrlimit(RLIMIT_NOFILE, &own);
  return std::min(std::clamp(program.descriptor_limit, kLeast, kMost), own.rlim_max);
}

// The death of the main thread is reported only after the others'.
SandboxProcess::~SandboxProcess() {
  if (threads.empty()) return;
  kill(raw(pid), SIGKILL);
  const auto reap = [this](RealPid tid) {
    while (!reaper.wait_for(tid).is_death()) {
    }
  };
  const bool has_main = threads.erase(pid) != 0;
  std::ranges::for_each(threads, reap);
  if (has_main) reap(pid);
}

Sandbox::Sandbox() {
  const sigset_t signals = only_sigchld();
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  set_soft_limit(RLIMIT_NOFILE, RLIM_INFINITY);
}

std::shared_ptr<SandboxProcess> Sandbox::spawn(const Launch& launch,
                                               const recording::ProgramNote& program) {
  auto process = std::make_shared<SandboxProcess>(
      reaper, tracee::spawn([&] { enter_sandbox(launch, program); }));
  for (;;) {
    const tracee::Stop stop = reaper.wait_for(process->pid);
    if (stop.is_call_entry()) {
      reaper.put_back(stop);
      return process;
    }
    if (stop.is_death()) {
      process->threads.clear();
      throw Error("cannot install the seccomp filter");
    }
    ptrace(PTRACE_CONT, raw(process->pid), nullptr, nullptr);
  }
}

std::optional<tracee::Stop> Sandbox::await(RealPid tid, Clock::time_point deadline) {
  constexpr timespec kNap{0, 50'000'000};
  for (bool is_first = true;; is_first = false) {
    while (const auto stop = is_first ? reaper.poll_patiently() : reaper.poll()) {
      if (stop->tid == tid) return stop;
      reaper.set_aside(*stop);
    }
    if (Clock::now() > deadline) return std::nullopt;
    const sigset_t signals = only_sigchld();
    if (sigtimedwait(&signals, nullptr, &kNap) < 0) while_waiting();
  }
}

}  // namespace tandem::replay
