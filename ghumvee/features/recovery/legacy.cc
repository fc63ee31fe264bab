#include "ghumvee/features/recovery/legacy.h"

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "ghumvee/features/recovery/incident.h"

namespace tandem::recovery {
namespace {

using tasks::VisiblePid;

timespec timespec_of(Countdown::Duration duration) {
  return {duration / std::chrono::seconds(1), (duration % std::chrono::seconds(1)).count()};
}

timeval timeval_of(Countdown::Duration duration) {
  const timespec time = timespec_of(duration);
  return {time.tv_sec, time.tv_nsec / 1000};
}

siginfo_t news_of_child(VisiblePid child, int status) {
  siginfo_t info{};
  info.si_signo = SIGCHLD;
  info.si_code = WIFSIGNALED(status) ? CLD_KILLED : CLD_EXITED;
  info.si_pid = raw(child);
  info.si_status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
  return info;
}

// The kernel counts ids up, so this passes over those that the program has deleted.
void create_timer(const Heir& heir, int id, clockid_t clock, const std::optional<sigevent>& event) {
  const uint64_t answer = heir.page + sizeof(sigevent);
  for (int made = -1; made < id && !heir.twin.tracee.is_known_gone();) {
    if (heir.call(SYS_timer_create, {uint64_t(clock), event ? heir.put(*event) : 0, answer}) < 0)
      return;  // Its thread has ended.
    made = heir.twin.tracee.memory().load<int>(answer);
    if (made != id) heir.call(SYS_timer_delete, {uint64_t(made)});
  }
}

}  // namespace

Legacy::Legacy(tasks::World& world, tasks::Process& process)
    : world_(world),
      process_(process),
      former_pids_(world.pids),
      former_process_(process.real_pids.at(world.leader().index)),
      former_window_(world.leader().window),
      fell_at_(incidents_of(world).succession->began),
      is_in_tandems_group_(belongings_of(process).group == VisiblePid{}) {
  bool has_shared = false;
  for (tasks::Task& task : process.tasks) {
    if (task.has_exited() || !world.reaper.holds(task.leader().tracee.tid())) continue;
    if (!std::exchange(has_shared, true)) note_signals(task.leader().tracee, {});
    note_signals(task.leader().tracee, task.tid());
  }
  for (const siginfo_t& info : belongings_of(process).late_signals) signals_.push_back({info});
  for (const auto& [signal, thread] : belongings_of(process).signals_on_their_way) {
    const auto is_it = [signal](const PendingSignal& other) {
      return other.info.si_signo == signal;
    };
    if (std::ranges::any_of(signals_, is_it)) continue;
    siginfo_t& info = signals_.emplace_back(PendingSignal{{}, thread}).info;
    info.si_signo = signal;
    info.si_code = thread == VisiblePid{} ? SI_USER : SI_TKILL;
    info.si_pid = raw(process.pid);
  }
  // A dying process takes no more signals.
  for (const auto& [child, zombie] : world.zombies) {
    if (zombie.parent == process.pid) signals_.push_back({news_of_child(child, zombie.status)});
  }
}

// A kill can overtake a fault. The heir has met that by itself, if it was the program's.
void Legacy::note_signals(tracee::Tracee& former, VisiblePid thread) {
  for (siginfo_t info : tracee::pending_signals(former.tid(), thread == VisiblePid{})) {
    former_pids_.show_sender(info);
    const bool is_carrier =
        info.si_signo == tracee::kCarrier && info.si_code == SI_TKILL && info.si_pid == getpid();
    if (info.si_signo != SIGKILL && !is_carrier && !tasks::is_fault(info))
      signals_.push_back({info, thread});
  }
}

void Legacy::prepare(const Heir& heir) {
  claims_ = copy_descriptors(*belongings_of(process_).keeper, former_process_, former_pids_, heir);
  process_.space->hidden.let_write_ring(heir.twin, world_.options.policy.lead.buffer_bytes);
  const uint32_t others = world_.followers() & ~(1U << heir.twin.replica.index);
  if (others != 0) keeper_ = make_keeper(world_, heir.twin);
}

void Legacy::hand_over(const Heir& heir) {
  move_claims(claims_, *belongings_of(process_).keeper, world_.pids, heir);
  belongings_of(process_).keeper = std::move(keeper_);
  belongings_of(process_).late_signals.clear();
  belongings_of(process_).signals_on_their_way.clear();
  if (is_in_tandems_group_) heir.call(SYS_setpgid, {0, uint64_t(getpgrp())});
  restore_timers(heir);
  restore_signals(heir);
}

void Legacy::restore_timers(const Heir& heir) const {
  const Timers& timers = belongings_of(process_).timers;
  const auto left = [this](const Countdown& countdown) {
    return countdown.left(fell_at_, Countdown::Clock::now());
  };
  for (const auto& [which, countdown] : timers.interval_timers) {
    const itimerval setting{timeval_of(countdown.interval), timeval_of(left(countdown))};
    heir.call(SYS_setitimer, {uint64_t(which), heir.put(setting)});
  }
  for (const auto& [id, timer] : timers.posix_timers) {
    std::optional<sigevent> event = timer.notification;
    if (event) {
      event->sigev_value =
          std::bit_cast<sigval>(heir.twin.local(std::bit_cast<uint64_t>(event->sigev_value)));
      event->_sigev_un._tid = world_.pids.to_real(event->_sigev_un._tid);
    }
    create_timer(heir, id, world_.pids.to_real_clock(timer.clock), event);
    const itimerspec setting{timespec_of(timer.countdown.interval),
                             timespec_of(left(timer.countdown))};
    heir.call(SYS_timer_settime, {uint64_t(id), 0, heir.put(setting)});
  }
}

// Only a thread that signals itself may give any sender and code. For the others the number must
// do.
void Legacy::restore_signals(const Heir& heir) const {
  const pid_t pid = raw(heir.twin.process);
  for (auto [info, thread] : signals_) {
    const pid_t tid = raw(world_.pids.real(thread));
    const auto signal = uint64_t(info.si_signo);
    expect_signal(process_, info.si_signo, thread);
    const uint64_t address =
        heir.put(tasks::translated(info, former_window_, heir.twin.replica.window));
    if (tid == 0) {
      if (heir.call(SYS_rt_sigqueueinfo, {uint64_t(pid), signal, address}) < 0)
        kill(pid, info.si_signo);
    } else if (heir.call(SYS_rt_tgsigqueueinfo, {uint64_t(pid), uint64_t(tid), signal, address}) <
               0) {
      tgkill(pid, tid, info.si_signo);
    }
  }
  // An heir that has been killed meanwhile has not taken them all, so the next one must.
  if (!heir.twin.tracee.is_gone()) return;
  for (const auto& [info, thread] : signals_)
    belongings_of(process_).signals_on_their_way[info.si_signo] = thread;
}

}  // namespace tandem::recovery
