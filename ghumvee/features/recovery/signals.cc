// Keeps signals from being lost with a leader that dies before it has handled them.
#include "broker/questions.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/features/recovery/belongings.h"

namespace tandem::recovery {
namespace {

using tasks::Process;
using tasks::Task;
using tasks::VisiblePid;
using tasks::World;

// Attached to each task.
struct Sending {
  int signal = 0;
  std::vector<VisiblePid> targets;
};

std::vector<VisiblePid> targets_of(const World& world, const Task& task,
                                   const broker::Capture& call) {
  const pid_t target = call.row->args[0].kind == broker::Kind::Fd
                           ? lockstep::pid_behind(task.leader(), call.compared[0])
                           : world.pids.to_real(static_cast<pid_t>(call.compared[0]));
  std::vector<VisiblePid> targets;
  if (target > 0) {
    if (const auto ref = world.find(tasks::RealPid{target})) targets = {ref->task->process.pid};
    return targets;
  }
  const pid_t group = target == 0 ? getpgid(raw(task.leader().process)) : -target;
  for (const auto& [pid, process] : world.processes) {
    if (target == -1 ? pid != task.process.pid : getpgid(raw(world.pids.real(pid))) == group)
      targets.push_back(pid);
  }
  return targets;
}

}  // namespace

void send_signal(World& world, Process& process, int signal, std::optional<sigval> value) {
  const pid_t pid = raw(world.pids.real(process.pid));
  if (!world.is_between_leaders()) {
    expect_signal(process, signal);
    value ? sigqueue(pid, signal, *value) : kill(pid, signal);
    return;
  }
  siginfo_t& info = belongings_of(process).late_signals.emplace_back();
  info.si_signo = signal;
  info.si_code = value ? SI_QUEUE : SI_USER;
  info.si_pid = getpid();
  info.si_value = value.value_or(sigval{});
}

// One that is blocked stays in the kernel's queue, where it can be found later.
void expect_signal(Process& process, int signal, VisiblePid thread) {
  if (!belongings_of(process).keeper || signal <= 0 || signal > SIGRTMAX || signal == SIGKILL ||
      process.actions->disposition(signal) == tasks::Disposition::Ignore ||
      process.actions->disposition(signal) == tasks::Disposition::Stop) {
    return;
  }
  const auto takes_it = [&](const Task& task) {
    return (thread == VisiblePid{} || thread == task.tid()) && !task.has_exited() &&
           (task.signal_mask & tracee::set_of(signal)) == 0;
  };
  if (std::ranges::any_of(process.tasks, takes_it))
    belongings_of(process).signals_on_their_way[signal] = thread;
}

void note_last_signals(World& world, tasks::RealPid tid) {
  const std::optional<tasks::TwinRef> ref = world.find(tid);
  if (!ref || !ref->twin->replica.leads()) return;
  const auto note = [&](tracee::SignalSet pending, VisiblePid thread) {
    const tracee::SignalSet tandems = tracee::set_of(SIGKILL) | tracee::set_of(tracee::kCarrier);
    for (const uint32_t bit : broker::Bits{pending & ~tandems})
      belongings_of(ref->task->process).signals_on_their_way[static_cast<int>(bit) + 1] = thread;
  };
  // The heir meets a fault by itself. A signal that is blocked is none.
  const tracee::SignalSet faults = tasks::kFaultSignals & ~tracee::signals_in_status(tid, "SigBlk");
  note(tracee::signals_in_status(tid, "SigPnd") & ~faults, ref->task->tid());
  note(tracee::signals_in_status(tid, "ShdPnd"), {});
}

void note_sending(World& world, Task& task, const broker::Capture& call) {
  auto& [signal, targets] = task.attached.of<Sending>();
  signal = broker::signal_sent(*call.row, call.compared);
  targets = targets_of(world, task, call);
  for (const VisiblePid pid : targets) {
    Process& process = world.processes.at(pid);
    if (signal == SIGKILL) process.life.doom();
    expect_signal(process, signal, VisiblePid(call.row->word(broker::Role::Thread, call.compared)));
  }
}

void take_back_sending(World& world, Task& task) {
  const auto& [signal, targets] = task.attached.of<Sending>();
  for (const VisiblePid pid : targets) {
    const auto target = world.processes.find(pid);
    if (target == world.processes.end()) continue;
    if (signal == SIGKILL) target->second.life.reprieve();
    belongings_of(target->second).signals_on_their_way.erase(signal);
  }
}

}  // namespace tandem::recovery
