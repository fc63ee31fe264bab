// A call that only the leader runs. ghumvee itself carries the results to the followers.
#include <sys/select.h>
#include <sys/syscall.h>

#include <algorithm>

#include "broker/results.h"
#include "ghumvee/core/lockstep/guards.h"
#include "ghumvee/core/lockstep/handlers.h"
#include "ghumvee/core/space/hidden_region.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::lockstep {
namespace {

using tasks::Arrival;

auto next_stop(Task& task) {
  return task.until([&task] {
    const Twin& leader = task.leader();
    return std::exchange(task.arrivals.at(leader.replica.index), Arrival::None) != Arrival::None ||
           leader.tracee.has_fallen();
  });
}

// What the call of a leader that was killed had come to. If it had no effect, the heir makes it.
int64_t last_result(Twin& leader) {
  const tracee::Registers& registers = leader.tracee.registers();
  const auto result = static_cast<int64_t>(registers.rax);
  const bool has_run =
      registers.rip == leader.replica.ipmon + space::ipmon_labels().lockstep_site &&
      result != -ENOSYS && result != -EINTR && !broker::is_restart(result);
  return has_run ? result : broker::kRestartAlways;
}

// Takes the leader back to the start of its `syscall` instruction, and on to the stop there.
Co<> enter_again(Task& task, uint64_t number) {
  tracee::Tracee& leader = task.leader().tracee;
  tracee::Registers& registers = leader.edit_registers();
  registers.rax = number;
  registers.orig_rax = tracee::kNoCall;
  registers.rip -= tracee::kSyscallBytes;
  leader.resume();
  co_await next_stop(task);
}

// A tracee is woken by signals that it ignores, and by those that another thread takes. Whether
// this one was the program's shows only on the way back into the call.
Co<int64_t> run_to_the_end(Task& task, uint64_t number) {
  tracee::Tracee& leader = task.leader().tracee;
  for (;;) {
    if (task.held_signal) leader.interrupt();
    leader.resume_to_call_exit();
    co_await next_stop(task);
    if (leader.has_fallen()) co_return last_result(task.leader());
    const auto result = static_cast<int64_t>(leader.registers().rax);
    if (leader.is_known_gone()) continue;  // Its exit stop will tell.
    if (!broker::is_restart(result) || task.held_signal) co_return result;

    co_await enter_again(task, result == broker::kResumeIfUnhandled ? SYS_restart_syscall : number);
    if (leader.has_fallen()) co_return broker::kRestartAlways;
    if (task.held_signal) co_return result;
  }
}

// The turn is kept until the victim's robust mutexes are abandoned in every replica.
Co<> outlast_victim(AgreedCall& call) {
  const auto victim = static_cast<tasks::VisiblePid>(call.arg(0));
  if (victim == call.process.pid) co_return;
  co_await call.task.until([&call, victim] {
    const auto found = call.world.processes.find(victim);
    return found == call.world.processes.end() || found->second.domain != call.process.domain;
  });
}

// True if IP-MON has cut the count of a select below the size of the descriptor table.
bool tell_of_larger_table(AgreedCall& call) {
  const auto count = static_cast<int32_t>(call.arg(0));
  const Twin& leader = call.task.leader();
  if (count < FD_SETSIZE || static_cast<int32_t>(call.task.state_in(leader).frame.rdi) <= count)
    return false;
  const auto size =
      static_cast<int32_t>(read_field(leader.tracee.proc_path("status"), "FDSize").value_or(0));
  if (size <= count) return false;
  for (Twin* twin : call.task.crew) {
    twin->tracee.memory().store(
        call.task.state_address(*twin) + offsetof(broker::TaskState, known_descriptors), size);
  }
  return true;
}

}  // namespace

void carry_outputs(AgreedCall& call, int64_t result) {
  if (call.task.followers().empty() || call.agreed().outputs.size() == 0) return;
  Twin& leader = call.task.leader();
  broker::Capture& source = call.capture_of(leader);
  tracee::RemoteMemory leader_memory = leader.tracee.memory();
  broker::fetch_outputs(source, result, leader_memory);
  broker::make_outputs_portable(source, leader.replica.window, leader_memory);
  for (Twin* follower : call.task.followers()) {
    broker::Capture& target = call.capture_of(*follower);
    for (size_t at = 0; at < std::min(source.outputs.size(), target.outputs.size()); ++at) {
      broker::Output& output = target.outputs[at];
      output.filled = std::min(source.outputs[at].filled, output.capacity);
      std::copy_n(source.outputs[at].data, output.filled, output.data);
    }
    if (call.process.space->has_own_layouts()) {
      broker::translate_addresses(target, [&](uint64_t word) {
        return call.process.space->counterpart_in(*follower, word);
      });
    }
    // The follower's IP-MON makes the addresses its own.
    tracee::RemoteMemory memory = follower->tracee.memory();
    broker::deliver_outputs(target, memory);
  }
}

Co<int64_t> run_instead(AgreedCall& call, Substitute substitute) {
  Twin& leader = call.task.leader();
  const Arguments own = own_arguments(leader);
  tracee::set_arguments(leader.tracee.edit_registers(), substitute.arguments);
  co_await enter_again(call.task, substitute.number);
  if (leader.tracee.has_fallen()) co_return broker::kRestartAlways;
  const int64_t result = co_await run_to_the_end(call.task, substitute.number);
  tracee::set_arguments(leader.tracee.edit_registers(), own);
  co_return result;
}

Co<int64_t> run_at_once_instead(AgreedCall& call, Substitute substitute) {
  tracee::Tracee& leader = call.task.leader().tracee;
  const int64_t result = leader.call(substitute.number, substitute.arguments);
  if (!leader.is_known_gone()) co_return result;
  co_await leave_to_heir(call);
  const tracee::Registers& fallen = leader.registers();
  const bool has_run = fallen.orig_rax == substitute.number && fallen.rax == 0;
  co_return has_run ? 0 : broker::kRestartAlways;
}

Co<int64_t> leave_to_heir(AgreedCall& call) {
  co_await call.task.until([&call] { return call.task.leader().tracee.has_fallen(); });
  co_return broker::kRestartAlways;
}

Co<Outcome> run_in_leader(AgreedCall& call) {
  if (call.does(Act::ReadTimestamp)) co_return tasks::TickClock::ticks() & INT64_MAX;
  if (call.does(Act::Spin) || call.does(Act::Order)) co_return 0;
  if (call.does(Act::Replicate)) {
    carry_outputs(call, static_cast<int64_t>(call.arg(1)));
    co_return call.arg(1);
  }
  if (takes_fd_sets(call.row()) && tell_of_larger_table(call)) co_return broker::kRestartAlways;
  if (const Outcome served = serve_procfs(call)) co_return served;

  name_real_pids(call);
  int64_t result = co_await run_to_the_end(call.task, call.number);
  // A deposed leader may have seen its child die, which lives on in the heir.
  if (call.does(Act::Reap) && call.world.is_between_leaders())
    co_return co_await leave_to_heir(call);
  result = show_visible_pids(call, result);
  if (result >= 0 && call.does(Act::OpenFile))
    result = judge_opened_file(call.world, call.task.leader(), result);
  carry_outputs(call, result);
  if (call.does(Act::Reap) && result >= 0) co_await reap_in_followers(call);
  if (call.row().is(Trait::ReachesGroups) && call.arg(1) == SIGKILL && result == 0)
    co_await outlast_victim(call);
  co_return result;
}

}  // namespace tandem::lockstep
