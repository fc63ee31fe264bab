#include "ghumvee/front/monitor/forwarding.h"

#include <unistd.h>

#include "ghumvee/features/recovery/belongings.h"

namespace tandem::monitor {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kSameSending{100};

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
  const auto is_alive = [this](tasks::VisiblePid pid) {
    const auto found = world_.processes.find(pid);
    return found != world_.processes.end() && !found->second.life.has_leader_ended();
  };
  // When the program has turned itself into a daemon, its orphans stand for it.
  const bool has_first = is_alive(world_.first_process);
  for (auto& [pid, process] : world_.processes) {
    const bool is_target =
        has_first ? pid == world_.first_process : is_alive(pid) && !is_alive(process.parent);
    if (!is_target || (reached_group && getpgid(raw(world_.pids.real(pid))) == getpgrp())) continue;
    const sigval value{.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr)};
    recovery::send_signal(world_, process, number,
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
