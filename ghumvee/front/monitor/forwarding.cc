#include "ghumvee/front/monitor/forwarding.h"

#include <unistd.h>

#include "ghumvee/features/operations/main_process.h"
#include "ghumvee/features/recovery/belongings.h"

namespace tandem::monitor {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

bool Forwarding::forward(const signalfd_siginfo& signal) {
  const auto sender = static_cast<pid_t>(signal.ssi_pid);
  const auto number = static_cast<int>(signal.ssi_signo);
  const bool is_from_process = signal.ssi_code <= 0;
  if (is_from_process && (sender == getpid() || world_.find(tracee::RealPid{sender}))) return false;
  // A terminal signals its whole foreground group, but tells only a session leader of a hang-up.
  if (!is_from_process && number == SIGCHLD) return false;
  const bool reached_group = !is_from_process && !(number == SIGHUP && getsid(0) == getpid());

  forwarded_.at(number) = {sender, signal.ssi_uid, Clock::now()};
  for (const tasks::VisiblePid pid : operations::signal_targets(world_)) {
    if (reached_group && getpgid(raw(world_.pids.real(pid))) == getpgrp()) continue;
    const sigval value{.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr)};
    recovery::send_signal(world_, world_.processes.at(pid), number,
                          signal.ssi_code == SI_QUEUE ? std::optional(value) : std::nullopt);
  }
  return true;
}

bool Forwarding::admit(siginfo_t& info) {
  if (info.si_code != SI_USER && info.si_code != SI_QUEUE) return true;
  Sighting& direct = direct_.at(info.si_signo);
  if (info.si_pid != getpid()) {
    direct = {info.si_pid, info.si_uid, Clock::now()};
    return true;
  }
  const Sighting& original = forwarded_.at(info.si_signo);
  if (original.time == Clock::time_point{}) return true;  // ghumvee's own.
  info.si_pid = original.sender;
  info.si_uid = original.user;
  const Sighting earlier = std::exchange(direct, {});
  return earlier.sender != original.sender || original.time - earlier.time > kSameSending;
}

// A shell waits for tandem to stop, and its SIGCONT will reach both.
void Forwarding::on_group_stop(const tasks::Task& task, int signal) {
  if (signal != SIGSTOP && raw(task.tid()) == raw(world_.first_process)) raise(SIGSTOP);
}

}  // namespace tandem::monitor
