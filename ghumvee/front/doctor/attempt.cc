#include "ghumvee/front/doctor/attempt.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::doctor {
namespace {

constexpr std::chrono::seconds kTimeLimit{60};

[[noreturn]] void become(const std::function<int()>& action, int errors) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(errors, STDERR_FILENO);
  try {
    _exit(action());
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);  // NOLINT(cert-err33-c): the status says that it has failed.
    _exit(kOwnError);
  }
}

bool has_ended(pid_t child) {
  siginfo_t end{};
  return waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0;
}

}  // namespace

Attempt try_in_child(const std::function<int()>& action) {
  const UniqueFd errors(checked(memfd_create("errors", MFD_CLOEXEC), "create a file in memory"));
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = checked(fork(), "start a process");
  if (child == 0) become(action, errors.get());

  const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
  while (!has_ended(child) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  kill(-child, SIGKILL);
  Attempt attempt;
  waitpid(child, &attempt.status, 0);
  attempt.errors = read_all(errors.get());
  return attempt;
}

}  // namespace tandem::doctor
