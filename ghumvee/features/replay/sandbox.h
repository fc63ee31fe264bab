// Starts processes that have no descriptor and can make no call by themselves, and holds what all
// of them share.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "ghumvee/features/replay/files.h"
#include "ghumvee/platform/tracee/tracee.h"

namespace tandem::replay {

using Clock = std::chrono::steady_clock;
using tracee::RealPid;

struct Launch {
  std::vector<std::string> command;
  std::string executable;
  std::vector<std::string> environment{};
};

// A real process. It is killed when the last of its threads lets go.
struct SandboxProcess {
  SandboxProcess(tracee::Reaper& waiter, RealPid real_pid)
      : reaper(waiter), pid(real_pid), threads{pid} {}
  ~SandboxProcess();
  SandboxProcess(const SandboxProcess&) = delete;
  SandboxProcess& operator=(const SandboxProcess&) = delete;

  tracee::Reaper& reaper;
  RealPid pid;
  std::set<RealPid> threads;  // That have not been reaped.
};

class Sandbox {
 public:
  Sandbox();

  // It has the limits and the signal state of the recorded program, and is stopped at its first
  // call, which is the exec.
  std::shared_ptr<SandboxProcess> spawn(const Launch& launch,
                                        const recording::ProgramNote& program);
  // The next stop of a running thread, or null at the deadline.
  std::optional<tracee::Stop> await(RealPid tid, Clock::time_point deadline);

  tracee::Reaper reaper;
  Files files;
  std::map<std::pair<uint32_t, uint32_t>, std::array<uint32_t, 4>> cpuid_answers;
  uint64_t record_number = 0;
  std::function<void()> while_waiting = [] {};
};

// The soft limit on descriptors that `spawn` gives.
uint64_t descriptor_limit_for(const recording::ProgramNote& program);

}  // namespace tandem::replay
