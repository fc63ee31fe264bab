#include "ghumvee/core/tasks/signal_arrival.h"

#include <cstddef>

#include "ghumvee/core/space/hidden_region.h"

namespace tandem::tasks {
namespace {

using space::ipmon_labels;

bool is_leaving_fast_call(Twin& leader) {
  const tracee::Registers& registers = leader.tracee.registers();
  return ipmon_offset(leader, registers.rip) == ipmon_labels().fast_site &&
         registers.orig_rax != tracee::kNoCall;
}

void hold(Task& task, const siginfo_t& info) {
  Twin& leader = task.leader();
  task.held_signal = info;
  task.signal_held_for = {};
  tell_of_held_signal(task);

  const std::optional<uint64_t> at = ipmon_offset(leader, leader.tracee.registers().rip);
  if (at >= ipmon_labels().fast_test && at < ipmon_labels().fast_site) {
    // It has found no signal, and would now block in spite of this one.
    leader.tracee.edit_registers().rip = leader.replica.ipmon + ipmon_labels().fast_abort;
  }
  // The kernel must not restart a call that this has interrupted. IP-MON gets the restart code.
  if (is_leaving_fast_call(leader)) leader.tracee.edit_registers().orig_rax = tracee::kNoCall;
  leader.tracee.resume();
}

// It comes back to IP-MON's own stop.
void aim_at_gate(Twin& twin, uint32_t number) {
  tracee::Registers& registers = twin.tracee.edit_registers();
  registers.orig_rax = tracee::kNoCall;
  registers.rax = number;
  registers.rcx = twin.replica.ipmon + ipmon_labels().stop;
  registers.rip = twin.replica.ipmon + ipmon_labels().gate;
}

}  // namespace

std::optional<uint64_t> ipmon_offset(const Twin& twin, uint64_t address) {
  const uint64_t offset = address - twin.replica.ipmon;
  return offset < ipmon_labels().size ? std::optional(offset) : std::nullopt;
}

// Further signals stay pending in the kernel, with its own rules for order and merging.
void tell_of_held_signal(Task& task) {
  Twin& leader = task.leader();
  leader.tracee.set_signal_mask(task.signal_mask | ~kFaultSignals);
  leader.tracee.memory().store(
      task.state_address(leader) + offsetof(broker::TaskState, signal_held), uint32_t{1});
}

void keep_result(Twin& leader) {
  const tracee::Registers& registers = leader.tracee.registers();
  if (ipmon_offset(leader, registers.rip) != ipmon_labels().fast_site) return;
  // A call that was killed before it began has this result.
  if (registers.rax != static_cast<uint64_t>(-ENOSYS) &&
      broker::kHiddenZone.contains(registers.rbx))
    leader.tracee.memory().store(registers.rbx, registers.rax);
}

void hide_interruption(Task& task) {
  Twin& leader = task.leader();
  leader.tracee.memory().store(task.state_address(leader) + offsetof(broker::TaskState, was_woken),
                               uint32_t{1});
}

void accept_signal(Task& task, const siginfo_t& info) {
  Process& process = task.process;
  tracee::Tracee& leader = task.leader().tracee;
  const Disposition disposition = process.actions->disposition(info.si_signo);
  // Memory that outlives the process must be left alike in all replicas.
  const bool must_wait = process.domain.use_count() > 1 &&
                         process.space->layout.has_shared_memory() &&
                         !process.life.is_being_killed() && !task.held_signal;

  if (disposition == Disposition::Stop) return leader.resume(info.si_signo);
  if (disposition == Disposition::Terminate && !must_wait) {
    process.life.doom();
    return leader.resume(info.si_signo);
  }
  if (disposition != Disposition::Ignore && !task.held_signal) return hold(task, info);
  if (disposition == Disposition::Ignore) {
    // A tracee is woken even by signals that it ignores.
    hide_interruption(task);
    return leader.resume();
  }
  // A signal is held already, so this is one of the fault signals, which `hold` does not block. If
  // it is blocked now and passed on, the kernel queues it for later.
  leader.set_signal_mask(leader.signal_mask() | tracee::set_of(info.si_signo));
  leader.resume(info.si_signo);
}

void start_yield(Task& task) {
  for (Twin* twin : task.crew) {
    task.before_yield[twin] = twin->tracee.registers();
    aim_at_gate(*twin, broker::kSpinYield);
  }
}

bool finish_yield(Task& task, Twin& twin) {
  if (!task.before_yield.contains(&twin) || task.state_in(twin).request == broker::Request::Signal)
    return false;
  twin.tracee.edit_registers() = task.before_yield.extract(&twin).mapped();
  twin.tracee.edit_registers().orig_rax = tracee::kNoCall;
  twin.tracee.resume();
  return true;
}

void leave_yield(Task& task, Twin& twin) {
  tracee::Registers& registers = twin.tracee.edit_registers();
  const space::Patcher& patcher = task.process.space->of(twin).patcher;
  if (const auto before = task.before_yield.extract(&twin)) {
    registers = before.mapped();
    registers.orig_rax = tracee::kNoCall;
  } else if (const auto point = patcher.yield_point_behind(twin.portable(registers.rip))) {
    const auto frame = twin.tracee.memory().load<image::SpinFrame>(registers.rsp);
    std::tie(registers.r11, registers.rcx, registers.rax, registers.eflags) =
        std::tie(frame.r11, frame.rcx, frame.rax, frame.flags);
    registers.rsp += sizeof frame;
    registers.rip = twin.local(*point);
  }
}

}  // namespace tandem::tasks
