#include "ghumvee/core/lockstep/signal_delivery.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstddef>

#include "broker/call_table.h"
#include "broker/gate.h"
#include "broker/results.h"
#include "ghumvee/core/lockstep/divergence.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/tasks/signal_arrival.h"
#include "ghumvee/core/tasks/thread_words.h"

namespace tandem::lockstep {
namespace {

using tasks::Disposition;
using tasks::SignalAction;
using tasks::SignalActions;
using tracee::set_of;
using tracee::SignalSet;

constexpr uint64_t kLargestFrame = 16 * broker::kKiB;

enum class Entry : uint8_t { Entered, Faulted, Died };

// `mask` is in force while the frame is built.
Entry enter_handler(World& world, Task& task, Twin& twin, int signal, SignalSet mask) {
  const std::optional<tracee::Stop> stop =
      twin.tracee.enter_handler(signal, mask, task.signal_mask);
  if (!stop) return Entry::Died;
  if (stop->signal() != SIGTRAP) {
    // The frame does not fit on the stack. That is a fault like any other, and perhaps this twin's
    // alone.
    world.reaper.put_back(*stop);
    return Entry::Faulted;
  }
  // The kernel writes the frame with all keys open, wherever the stack pointer says.
  if (broker::belongs_to_monitor(twin.replica.window,
                                 {twin.tracee.registers().rsp, kLargestFrame}) &&
      world.options.has(config::Guard::SignalFrame)) {
    violation(world, task, twin, "had a signal frame written to the monitor's memory");
    return Entry::Died;
  }
  return Entry::Entered;
}

// False if the crew has parted, and is no longer stopped.
template <typename Prepare>
bool enter_handlers(World& world, Task& task, int signal, SignalSet mask, Prepare prepare) {
  tasks::Crew entered;
  bool has_faulted = false;
  for (Twin* twin : tasks::Crew(task.crew)) {
    const Entry entry =
        prepare(*twin) ? enter_handler(world, task, *twin, signal, mask) : Entry::Died;
    if (entry == Entry::Died && twin->replica.leads() && !world.options.recovery.replaces_leader())
      return false;
    if (entry == Entry::Entered) entered.push_back(twin);
    has_faulted = has_faulted || entry == Entry::Faulted;
  }
  note_signal_mask(task);
  SignalAction& action = (*task.process.actions)[signal];
  if ((action.flags & SA_RESETHAND) != 0 || (entered.empty() && signal == SIGSEGV)) {
    action.handler = SignalAction::kDefault;
  }
  if (!has_faulted) return true;
  for (Twin* twin : entered) twin->tracee.resume();
  return false;
}

siginfo_t portable_signal_info(const Twin& leader, siginfo_t info) {
  if (!tasks::has_pointer(info)) return info;
  info.si_value =
      std::bit_cast<sigval>(leader.portable_pointer(std::bit_cast<uint64_t>(info.si_value)));
  return info;
}

siginfo_t signal_info_for(Task& task, const Twin& twin, siginfo_t portable) {
  if (!tasks::has_pointer(portable)) return portable;
  portable.si_value = std::bit_cast<sigval>(
      task.process.space->counterpart_in(twin, std::bit_cast<uint64_t>(portable.si_value)));
  return portable;
}

// The followers stay where they are, so the leader must not run either. It would if it met another
// signal first, since holding that blocks this one.
void end_leader(Task& task, int signal) {
  Twin& leader = task.leader();
  task.process.life.doom();
  tasks::release_shared_words(task);
  leader.tracee.set_signal_mask(~set_of(signal));
  tgkill(raw(leader.process), raw(leader.tracee.tid()), signal);
  leader.tracee.resume();
}

// False if the crew has parted, or the signal was fatal.
bool deliver_held(World& world, Task& task, SignalSet mask) {
  Twin& leader = task.leader();
  const siginfo_t info = std::exchange(task.held_signal, std::nullopt).value();
  const int signal = info.si_signo;
  world.tell(&tasks::Feature::on_signal, task, signal);
  leader.tracee.memory().store(
      task.state_address(leader) + offsetof(broker::TaskState, signal_held), uint32_t{0});
  const siginfo_t portable = portable_signal_info(leader, info);
  task.stream()->append_for_all({.task = task.id, .type = broker::RecordType::Signal},
                                std::as_bytes(std::span(&portable, 1)));

  const Disposition disposition = task.process.actions->disposition(signal);
  if (disposition == Disposition::Handle) {
    return enter_handlers(world, task, signal, mask, [&](Twin& twin) {
      if (!twin.tracee.stop_for_signal(twin.process)) return false;
      twin.tracee.set_signal_info(signal_info_for(task, twin, portable));
      return true;
    });
  }
  if (disposition == Disposition::Terminate) {
    end_leader(task, signal);
    return false;
  }
  leader.tracee.set_signal_mask(task.signal_mask);
  if (disposition != Disposition::Ignore)
    tgkill(raw(leader.process), raw(leader.tracee.tid()), signal);
  return true;
}

void resume_crew(const World& world, Task& task) {
  // Followers of a killed leader stay where they are, so that they do nothing that it did not. One
  // that is only about to be killed may still make calls, which they have to check.
  const bool has_no_heir =
      task.process.life.is_being_killed() || !world.options.recovery.replaces_leader();
  const bool is_over = has_no_heir && task.leader().tracee.is_gone();
  for (Twin* twin : task.crew) {
    if (twin->replica.leads() || !is_over) twin->tracee.resume();
  }
}

// The mask that ppoll and its kin had put in force when the signal came.
SignalSet mask_during_call(Task& task, const broker::TaskState& state) {
  const auto result = static_cast<int64_t>(state.request_value);
  if (result == broker::kRestartAlways || (result != -EINTR && !broker::is_restart(result))) {
    return task.signal_mask;
  }
  return Captured(task.leader(), state.number, state.frame.arguments())
      .wait_mask()
      .value_or(task.signal_mask);
}

// The kernel's rules for a call that a signal has interrupted.
void set_after_call(Twin& twin, const broker::TaskState& state, const SignalAction* handler) {
  const auto result = static_cast<int64_t>(state.request_value);
  const bool restarts = broker::is_restart(result) &&
                        (handler == nullptr || result == broker::kRestartAlways ||
                         (result == broker::kRestartIfAsked && (handler->flags & SA_RESTART) != 0));
  tracee::Registers& registers = twin.tracee.edit_registers();
  registers.orig_rax = tracee::kNoCall;
  registers.rcx = state.resume_at;
  registers.rip = restarts ? state.resume_at - tracee::kSyscallBytes : state.resume_at;
  registers.rax = restarts                     ? broker::disguised(state.number)
                  : broker::is_restart(result) ? -EINTR
                                               : result;
}

}  // namespace

bool deliver_after_call(World& world, Task& task) {
  std::vector<broker::TaskState> states;
  for (const Twin* twin : task.crew) states.push_back(task.state_in(*twin));
  const auto asked = [](const broker::TaskState& state) {
    return state.request == broker::Request::Signal;
  };
  if (!task.held_signal || !std::ranges::all_of(states, asked)) return false;
  task.arrivals = {};

  const SignalActions& actions = *task.process.actions;
  const int signal = task.held_signal->si_signo;
  const bool is_handled = actions.disposition(signal) == Disposition::Handle;
  for (size_t at = 0; at < states.size(); ++at) {
    Twin& twin = *task.crew[at];
    twin.tracee.memory().store(task.state_address(twin) + offsetof(broker::TaskState, request),
                               broker::Request::None);
    set_after_call(twin, states[at], is_handled ? &actions[signal] : nullptr);
    tasks::leave_yield(task, twin);
  }
  if (deliver_held(world, task, mask_during_call(task, states.front())))
    deliver_pending(world, task);
  return true;
}

void deliver_pending(World& world, Task& task) {
  tracee::Tracee& leader = task.leader().tracee;
  while (!task.process.life.is_being_killed()) {
    const SignalSet wanted = task.process.actions->handled() & ~task.signal_mask;
    if (!task.held_signal && wanted != 0) {
      task.held_signal = leader.take_pending_signal(wanted);
      if (task.held_signal) world.pids.show_sender(*task.held_signal);
    }
    if (!task.held_signal) break;
    if (!deliver_held(world, task, task.signal_mask)) return;
  }
  resume_crew(world, task);
}

void deliver_fault(World& world, Task& task, int signal) {
  const bool is_handled = task.process.actions->disposition(signal) == Disposition::Handle &&
                          (task.signal_mask & set_of(signal)) == 0;
  if (!is_handled) {
    task.process.life.doom();
    return task.leader().tracee.resume(signal);
  }
  if (enter_handlers(world, task, signal, task.signal_mask, [](Twin&) { return true; }))
    deliver_pending(world, task);
}

void undo_forced_signal(Task& task, Twin& twin, int signal) {
  SignalAction action = (*task.process.actions)[signal];
  const bool was_blocked = (task.signal_mask & set_of(signal)) != 0;
  if (was_blocked) twin.tracee.set_signal_mask(twin.tracee.signal_mask() | set_of(signal));
  if (action.handler == SignalAction::kDefault ||
      (!was_blocked && action.handler != SignalAction::kIgnore))
    return;
  action.handler = task.process.space->counterpart_in(twin, action.handler);
  action.restorer = task.process.space->counterpart_in(twin, action.restorer);
  const uint64_t mailbox = space::HiddenRegion::cell(twin, task.slot) + CELL_MAILBOX;
  twin.tracee.memory().store(mailbox, action);
  twin.tracee.call(SYS_rt_sigaction,
                   {static_cast<uint64_t>(signal), mailbox, 0, sizeof(SignalSet)});
}

}  // namespace tandem::lockstep
