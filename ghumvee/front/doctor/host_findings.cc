#include <fcntl.h>
#include <fmt/core.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "ghumvee/front/doctor/attempt.h"
#include "ghumvee/front/doctor/finding.h"
#include "ghumvee/platform/base/error.h"
#include "ghumvee/platform/base/read_file.h"
#include "ghumvee/platform/base/unique_fd.h"

namespace tandem::doctor {
namespace {

using enum Finding::Level;

// 0 if the kernel has no such setting.
int kernel_setting(const std::string& name) {
  return std::atoi(read_file("/proc/sys/" + name).c_str());
}

Finding examine_kernel() {
  constexpr const char* kOldest = "5.10";
  utsname host{};
  uname(&host);
  const std::string text = fmt::format("Linux {}", host.release);
  if (strverscmp(host.release, kOldest) >= 0) return {"kernel", Ok, text};
  return {"kernel", Failure, text + " is too old", fmt::format("Boot Linux {} or later.", kOldest)};
}

// A sandbox may answer a call by killing the caller, so each is made in a child.
std::optional<std::string> failure_of(const char* call, const std::function<long()>& make) {
  const Attempt attempt = try_in_child([&make] { return make() < 0 ? errno : 0; });
  if (attempt.status == 0) return std::nullopt;
  return WIFEXITED(attempt.status)
             ? fmt::format("{} fails: {}", call, strerror(WEXITSTATUS(attempt.status)))
             : fmt::format("{} is forbidden by a sandbox", call);
}

Finding examine_seccomp() {
  const uint32_t action = SECCOMP_RET_TRACE;
  if (const auto failure = failure_of("seccomp", [&action] {
        return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action);
      })) {
    return {"seccomp", Failure, *failure,
            "Use a kernel with CONFIG_SECCOMP_FILTER, and a sandbox that allows seccomp(2): "
            "`SystemCallFilter=seccomp` for systemd."};
  }
  if (read_field("/proc/self/status", "Seccomp").value_or(0) == 0)
    return {"seccomp", Ok, "filters are available"};
  return {"seccomp", Ok, "filters are available, and one is in force already, as in a container"};
}

// Tries on a child what ghumvee does to each replica. Returns the step that failed.
std::optional<std::string> try_tracing() {
  const UniqueFd sample(checked(open("/", O_PATH | O_CLOEXEC), "open /"));
  int word = 0;
  const iovec place{&word, sizeof word};
  const std::vector<std::pair<const char*, std::function<long(pid_t)>>> steps{
      {"ptrace", [](pid_t child) { return ptrace(PTRACE_SEIZE, child, nullptr, nullptr); }},
      {"process_vm_readv",
       [&](pid_t child) { return process_vm_readv(child, &place, 1, &place, 1, 0); }},
      {"process_vm_writev",
       [&](pid_t child) { return process_vm_writev(child, &place, 1, &place, 1, 0); }},
      {"pidfd_open", [](pid_t child) { return syscall(SYS_pidfd_open, child, 0); }},
      {"pidfd_getfd", [&](pid_t child) {
         return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, child, 0), sample.get(), 0);
       }}};
  for (const auto& step : steps) {
    auto failure = failure_of(step.first, [&step] {
      const pid_t child = fork();
      while (child == 0) pause();
      return child < 0 ? child : step.second(child);
    });
    if (failure) return failure;
  }
  return std::nullopt;
}

Finding examine_ptrace() {
  const int scope = kernel_setting("kernel/yama/ptrace_scope");
  const std::optional<std::string> failure = try_tracing();
  if (!failure) return {"ptrace", Ok, "tandem can trace its children"};
  const char* advice =
      read_field("/proc/self/status", "TracerPid").value_or(0) != 0
          ? "Do not run tandem under a debugger, strace or another tandem."
      : scope == 3 ? "kernel.yama.ptrace_scope is 3 until the next boot. Set it to 1, and reboot."
      : scope == 2
          ? "Run `sysctl kernel.yama.ptrace_scope=1`, or give tandem CAP_SYS_PTRACE."
          : "Have the sandbox allow that call: `--cap-add SYS_PTRACE` for Docker, "
            "`SystemCallFilter=ptrace pidfd_getfd process_vm_readv process_vm_writev` for systemd.";
  return {"ptrace", Failure, *failure, advice};
}

Finding examine_keys() {
  const Attempt attempt = try_in_child([] { return pkey_alloc(0, 0) < 0 ? errno : 0; });
  if (attempt.status == 0) return {"protection-keys", Ok, "they guard IP-MON's memory"};
  if (!WIFEXITED(attempt.status) || WEXITSTATUS(attempt.status) == EPERM) {
    return {
        "protection-keys", Warning, "a sandbox forbids them",
        "Allow them, with `SystemCallFilter=@pkey` for systemd, or set `--protection-keys off`."};
  }
  return {"protection-keys", Warning, "there are none, so IP-MON's memory is only hidden",
          "Relax no write (as the policies strict, guarded and server), or use a CPU and a "
          "hypervisor that offer PKU."};
}

Finding examine_cores() {
  cpu_set_t cores;
  checked(sched_getaffinity(0, sizeof cores, &cores), "count the cores");
  const int count = CPU_COUNT(&cores);
  if (count >= 2) return {"cores", Ok, fmt::format("{}, and each replica wants one", count)};
  return {"cores", Warning, "only 1, so the replicas take turns on it",
          "Give tandem a core for each replica, or expect half the speed or less."};
}

Finding examine_memory() {
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  if (space.rlim_cur != RLIM_INFINITY) {
    return {"memory", Warning,
            fmt::format("address space is limited to {} MiB, which IP-MON counts towards",
                        space.rlim_cur >> 20U),
            "Lift it with `ulimit -v unlimited`, and limit memory with a cgroup."};
  }
  if (kernel_setting("vm/overcommit_memory") == 2) {
    return {"memory", Warning, "overcommit is off, so IP-MON's unused reserves count in full",
            "Run `sysctl vm.overcommit_memory=0`, or raise the commit limit."};
  }
  return {"memory", Ok, "address space is not limited"};
}

}  // namespace

std::vector<Finding> examine_host() {
  return {examine_kernel(), examine_seccomp(), examine_ptrace(),
          examine_keys(),   examine_cores(),   examine_memory()};
}

}  // namespace tandem::doctor
